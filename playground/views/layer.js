// Three tabs about the picked layer: its feature maps, its kernels and its gradients.
import {classNames, layerOf, range, SIZE, TABLE_LAYER, tableOf} from "../plan.js";
import {$, element, rebuild, short} from "./dom.js";
import {css, largest, paint, showMaps, signedScale} from "./maps.js";

const MOST_MAPS = 32;
const MOST_KERNELS = 8;  // along each side of the grid, but for the layer whose table is edited there

function pickedIn({layer: name}, {plan, look}) {
  return {layer: plan.layers.find((layer) => layer.name === name), ops: look.ops.filter((op) => layerOf(op) === name)};
}

function showHeading(tab, layer, text) {
  const steps = {
    conv: `3×3×3 convolution${layer.stride > 1 ? " with stride 2" : ""}, ${layer.norm ? "norm, " : ""}ReLU`,
    up: "2×2×2 transposed convolution", head: "1×1×1 convolution",
  }[layer.kind];
  const details = `${steps}: ${layer.in} → ${layer.out} channels of ${SIZE >> layer.level}³ voxels`;
  rebuild($(`${tab}-title`), layer.name + details, () => [`${layer.name} `, element("small", {}, details)]);
  if (text) rebuild($(`${tab}-text`), text, () => [`${text} `, element("span", {className: "scale"})]);
}

function purposeOf(layer, plan) {
  if (layer.kind === "head") return `These are the scores for ${classNames(plan).join(", ")}. At each voxel, the highest is the answer.`;
  if (layer.kind === "up") return "This layer doubles the size, by spreading each coarse voxel over eight. Each map is one of its channels.";
  return `A convolution slides small filters over its input, and ReLU sets negative results to 0. Each filter makes one \
picture, called a feature map or channel, which is bright where it finds its pattern.${
    layer.stride > 1 ? " The stride has halved the size." : layer.skip ? ` This layer also reads ${layer.skip}, through the skip.` : ""}`;
}

export function showFeatures(state, run) {
  const {layer, ops} = pickedIn(state, run);
  const some = layer.out > MOST_MAPS ? `The first ${MOST_MAPS} are shown, in` : "They show";
  showHeading("features", layer, `${purposeOf(layer, run.plan)} ${some} slice ${state.voxel[0]} of the scan.`);
  showMaps($("feature-maps"), ops.at(-1).y, MOST_MAPS);
}

/** A row for each input and a column for each output, as in a connection table. With `onToggle`, kernels are buttons. */
function showKernelGrid(grid, plan, layer, {shape, values}, onToggle) {
  const most = layer.name === TABLE_LAYER ? Infinity : MOST_KERNELS;
  const [inputs, outputs, side] = [Math.min(layer.in, most), Math.min(layer.out, most), shape[2]];
  const cell = (i, o) => {
    if (side === 1) return element("span", {className: "weight"});
    const title = `Input ${i} feeds output ${o}`;
    return element(onToggle ? "button" : "div", onToggle ? {title, ariaLabel: title, onclick: () => onToggle(i, o)} : {}, element("canvas"));
  };
  const heading = (o) => layer.kind === "head" ? classNames(plan)[o] : outputs > MOST_KERNELS ? o : `out ${o}`;
  grid.style.setProperty("--columns", outputs);
  rebuild(grid, [layer.name, inputs, outputs, plan.hollow], () => [
    element("span"), ...range(outputs).map((o) => element("span", {}, heading(o))),
    ...range(inputs).flatMap((i) => [element("span", {}, `in ${i}`), ...range(outputs).map((o) => cell(i, o))]),
  ]);

  const firstOf = (i, o) => (layer.kind === "up" ? i * layer.out + o : o * layer.in + i) * side ** 3;
  const limits = range(inputs).flatMap((i) => range(outputs).map((o) => largest(values.subarray(firstOf(i, o), firstOf(i, o) + side ** 3))));
  const colourOf = signedScale(largest(limits));
  const table = layer.table.split("\n");
  for (const i of range(inputs)) {
    for (const o of range(outputs)) {
      const place = grid.children[(i + 1) * (outputs + 1) + o + 1];
      const first = firstOf(i, o);
      if (side === 1) {
        const colour = colourOf(values[first]);
        place.textContent = short(values[first]);
        place.style.cssText = `background: ${css(colour)}; color: ${colour[0] + colour[1] > 230 ? "#000" : "#fff"}`;
        continue;
      }
      paint(place.firstChild, 3 * side, 3 * side * side + side - 1, (y, x) => {  // the kernel's slices, a thin gap apart
        const [d, w] = [Math.floor(x / (3 * side + 1)), Math.floor(x % (3 * side + 1) / 3)];
        return w < side ? colourOf(values[first + (d * side + Math.floor(y / 3)) * side + w]) : null;
      });
      place.classList.toggle("cut", table[i]?.[o] === "X");
      if (onToggle) place.ariaPressed = table[i]?.[o] !== "X";
    }
  }
}

export function showKernels(state, run, actions) {
  const {layer, ops: [{weight}]} = pickedIn(state, run);
  if (!weight) return;  // they come with the engine's next look
  const toggle = (i, o) => {
    const rows = tableOf(state.settings).map((row) => [...row]);
    rows[i][o] = rows[i][o] === "O" ? "X" : "O";
    actions.change({connections: rows.flat().includes("X") ? rows.map((row) => row.join("")).join("-") : "all"});
  };
  const what = layer.kind === "head" ? "Each output is a sum of the inputs times these weights, plus a bias."
    : `The weights that training changes. Each pair of channels has a small cube of them, drawn as its ${weight.shape[2]} slices.`;
  const more = layer.name === TABLE_LAYER ? " Click a kernel to cut or restore that connection. Training then starts again."
    : Math.max(layer.in, layer.out) > MOST_KERNELS ? ` Only the first ${MOST_KERNELS} channels are shown.` : "";
  showHeading("kernels", layer, what + more);
  showKernelGrid($("kernel-grid"), run.plan, layer, weight, layer.name === TABLE_LAYER ? toggle : null);
}

export function showGradients(state, run) {
  const {layer, ops} = pickedIn(state, run);
  if (!ops[0].dweight) return;
  showHeading("gradients", layer);
  showMaps($("gradient-maps"), ops.at(-1).dy, MOST_KERNELS);
  showKernelGrid($("gradient-grid"), run.plan, layer, ops[0].dweight);
}
