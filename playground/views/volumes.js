// The input, the network's answer and the true labels, each as cubes and as a slice through the picked voxel.
import {classNames, range, SIZE} from "../plan.js";
import {$, element, rebuild, setText} from "./dom.js";
import {CLASS_COLOURS, css, grey, paint} from "./maps.js";

export const VOLUME = [SIZE, SIZE, SIZE];
export const VOXELS = range(SIZE ** 3).map((i) => [Math.floor(i / SIZE ** 2), Math.floor(i / SIZE) % SIZE, i % SIZE]);
export const indexOf = (d, h, w) => (d * SIZE + h) * SIZE + w;

const IN_SLICE = [1, -1, SIZE, -SIZE];  // from a voxel's index to those of its neighbours
const NAMES = {image: "The input", answer: "The network's answer", labels: "The true labels"};
const scratch = element("canvas");
const drawn = new Map();  // for each canvas of cubes, its picture and the cubes in it

/** Draws `cubes` in the volume's frame, with the plane of the slice and a ring at the picked voxel. */
export function drawCubes(canvas, {view, voxel}, cubes) {
  const picture = new Voxels.Picture(canvas, VOLUME, view, 1.6 * SIZE);
  const slice = [[voxel[0], -0.5, -0.5], [voxel[0], SIZE - 0.5, SIZE - 0.5]];
  picture.frame({stroke: "#ffffff1f", fill: "#ffffff08", sides: "far"});
  picture.box(...slice, {stroke: "#ffffff30", sides: "far"});
  picture.cubes(cubes);
  picture.box(...slice, {stroke: "#ffffff30", sides: "near"});
  picture.ring(voxel, 4, {stroke: "#ff4d5e"});
  drawn.set(canvas, {picture, cubes});
}

/** `colourAt(index)` gives the colour of a voxel. */
export function drawSlice(canvas, [d, h, w], colourAt) {
  paint(scratch, SIZE, SIZE, (row, column) => colourAt(indexOf(d, row, column)));
  const cell = Math.ceil(canvas.clientWidth * devicePixelRatio / SIZE);
  if (canvas.width !== cell * SIZE || canvas.height !== cell * SIZE) canvas.width = canvas.height = cell * SIZE;
  const pen = Object.assign(canvas.getContext("2d"), {imageSmoothingEnabled: false, strokeStyle: "#ff4d5e", lineWidth: 2 * devicePixelRatio});
  pen.drawImage(scratch, 0, 0, canvas.width, canvas.height);
  pen.beginPath();
  pen.arc((w + 0.5) * cell, (h + 0.5) * cell, cell, 0, 2 * Math.PI);
  pen.stroke();
}

/** Lets a pair of canvases, `name`-cubes and `name`-slice, turn the view and pick a voxel. */
export function listenToVolume(name, title, state, actions) {
  const [cubes, slice] = [$(`${name}-cubes`), $(`${name}-slice`)];
  const onMove = (move) => actions.pickVoxel(state.voxel.map((position, axis) => position + move[axis]));
  Object.assign(cubes, {tabIndex: 0, role: "application", ariaLabel: `${title} in 3-D`});
  Object.assign(slice, {role: "img", ariaLabel: `${title} in one slice`});
  cubes.setAttribute("aria-describedby", "stage-help");
  Voxels.listen(cubes, {onMove, onTurn: actions.turn, onClick(event) {
    const shown = drawn.get(cubes);
    const voxel = shown?.picture.voxelAt(event, shown.cubes.map(({at}) => at), {inFront: true});
    if (voxel) actions.pickVoxel(voxel);
  }});
  slice.addEventListener("click", ({offsetX, offsetY}) => {
    actions.pickVoxel([state.voxel[0], ...[offsetY, offsetX].map((offset) => Math.floor(offset / slice.clientWidth * SIZE))]);
  });
}

export function setUpVolumes(state, actions) {
  for (const [name, title] of Object.entries(NAMES)) listenToVolume(name, title, state, actions);
  $("slice").addEventListener("input", () => actions.pickSlice($("slice").valueAsNumber));
}

/** The bright voxels: the shapes as solids, and the noise as specks. */
function imageCubes({values}, view) {
  const isBright = (i) => values[i] > 0.5;
  const solids = Voxels.surface(VOLUME, view, (d, h, w) => isBright(indexOf(d, h, w)) && grey(0.35 + 0.65 * values[indexOf(d, h, w)]));
  const isAlone = ({at}) => [1, SIZE, SIZE ** 2].filter((step) => isBright(indexOf(...at) + step) || isBright(indexOf(...at) - step)).length < 2;
  return solids.map((cube) => isAlone(cube) ? {...cube, half: 0.2, shades: [0.7, 0.7, 0.7]} : cube);
}

const labelCubes = ({values}, view) =>
  Voxels.surface(VOLUME, view, (d, h, w) => values[indexOf(d, h, w)] > 0 && CLASS_COLOURS[values[indexOf(d, h, w)]]);

export function showCubes(state, {image, labels, look}) {
  drawCubes($("image-cubes"), state, imageCubes(image, state.view));
  const answer = labelCubes(look.answer, state.view);
  drawCubes($("answer-cubes"), state, answer);
  if (answer.length === 0) {
    drawn.get($("answer-cubes")).picture.label(VOLUME.map((side) => side / 2), "all background", {colour: "#a9b5c9", size: 12});
  }
  drawCubes($("labels-cubes"), state, labelCubes(labels, state.view));
}

export function showSlices({voxel}, {plan, image, labels, look}) {
  drawSlice($("image-slice"), voxel, (i) => grey(image.values[i]));
  drawSlice($("answer-slice"), voxel, (i) => CLASS_COLOURS[look.answer.values[i]]);
  drawSlice($("labels-slice"), voxel, (i) => CLASS_COLOURS[labels.values[i]]);
  $("slice").value = voxel[0];
  setText("slice-number", String(voxel[0]));
  rebuild($("legend"), plan.hollow, () => [1, 2].map((c) =>
    element("span", {}, element("i", {style: `background: ${css(CLASS_COLOURS[c])}`}), classNames(plan)[c])));
}

/** A voxel of class 2 near the middle of a slice that cuts both classes, and the cavity of a hollow ball if it can. */
export function tellingVoxel({values}, {hollow}) {
  const isCavity = (i) => hollow && values[i] === 0 && IN_SLICE.every((step) => range(7).some((n) => values[i + n * step] === 2));
  const slices = range(SIZE).map((d) => range(SIZE ** 2).map((i) => d * SIZE ** 2 + i));
  const scores = slices.map((slice) => SIZE ** 2 * slice.filter(isCavity).length +
    Math.min(...[1, 2].map((c) => slice.filter((i) => values[i] === c).length)));
  const slice = slices[scores.indexOf(Math.max(...scores))];
  const isInside = (i) => [0, ...IN_SLICE].every((step) => values[i + step] === 2);
  const cost = (i) => (isInside(i) ? 0 : SIZE) + Math.hypot(VOXELS[i][1] - SIZE / 2, VOXELS[i][2] - SIZE / 2);
  return VOXELS[slice.reduce((best, i) => cost(i) < cost(best) ? i : best)];
}
