// The tab that steps through the tape. Of n ops, the places 0 to n - 1 go forward, and n to 2n - 1 come back.
import {layerOf, range} from "../plan.js";
import {$, element, rebuild, setText} from "./dom.js";
import {showMaps} from "./maps.js";

const MOST_MAPS = 3;

/** For each op, what it does going forward, and coming back. */
const EXPLANATIONS = {
  conv3d: ["It slides its kernels over x, and adds up the products at each voxel.",
           "It spreads dy back through the kernels, which gives dx. It also pairs dy with x, which gives the weights their gradient."],
  conv_transpose3d: ["It stamps a kernel at each voxel of x, which doubles the size.",
                     "It gathers dy from the eight voxels of each stamp, which gives dx. The weights get their gradient too."],
  instance_norm: ["It brings each channel to mean 0 and variance 1, and then applies a learned scale and shift.",
                  "It rescales dy, and takes out the part that the norm would undo."],
  relu: ["It keeps the positive values, and sets the others to 0.", "It lets dy through where x was positive, and gives 0 elsewhere."],
  cat: ["It joins the channels that came up from below with those that came through the skip.",
        "It cuts dy in two. The part shown goes back down, and the other goes through the skip."],
  cross_entropy: ["It measures how unlikely the scores make the true labels. That is one half of the loss.",
                  "It gives each score its probability, less 1 for the true class, over the number of voxels."],
  dice_loss: ["It measures how badly the answer overlaps the true shapes. That is the other half of the loss.",
              "It gives each score a second gradient, which adds to that of the cross-entropy."],
  add: ["It adds the two halves. The result is the loss, and the next step turns back.",
        "The way back starts with the gradient of the loss itself, which is 1. A sum hands that to both of its halves."],
};

export function setUpTape(state, actions) {
  $("tape-back").addEventListener("click", () => actions.moveOnTape(state.tapePlace - 1));
  $("tape-next").addEventListener("click", () => actions.moveOnTape(state.tapePlace + 1));
  $("tape-position").addEventListener("input", () => actions.moveOnTape($("tape-position").valueAsNumber));
}

const sizeText = ([, channels, side]) =>
  `${channels} channel${channels > 1 ? "s" : ""} of ${side}³${channels > MOST_MAPS ? `, ${MOST_MAPS} shown` : ""}`;
const opAt = (ops, place) => ops[place < ops.length ? place : 2 * ops.length - 1 - place];
export const layerOnTape = ({tapePlace}, {look}) => layerOf(opAt(look.ops, tapePlace));

export function showTape({tapePlace: place}, {look: {ops}}, actions) {
  if (!ops[0].dy) return;  // the gradients come with the engine's next look
  const last = 2 * ops.length - 1;
  const [op, isBackward] = [opAt(ops, place), place >= ops.length];
  const cell = (at) => element("i", {title: opAt(ops, at).name, className: at === place ? "now" : at < place ? "done" : "",
                                     onclick: () => actions.moveOnTape(at)});
  $("tape-cells").style.setProperty("--columns", ops.length);
  rebuild($("tape-cells"), [ops.length, place], () => [element("span", {}, "forward →"), ...range(ops.length).map(cell),
                                                      element("span", {}, "← backward"), ...range(ops.length).map((i) => cell(last - i))]);
  Object.assign($("tape-position"), {max: last, value: place});

  const where = layerOf(op) ? ` in ${layerOf(op)}` : "";
  setText("tape-title", `${isBackward ? "Backward" : "Forward"}, op ${ops.indexOf(op) + 1} of ${ops.length}: ${op.name}${where}`);
  setText("tape-text", EXPLANATIONS[op.name][Number(isBackward)]);
  const sides = [["x", "its input", op.inputShape], ["y", "its output", op.shape]];
  for (const [id, [name, meaning, shape]] of [["tape-from", sides[Number(isBackward)]], ["tape-to", sides[Number(!isBackward)]]]) {
    const size = shape.length > 0 ? `: ${sizeText(shape)}` : "";
    setText(`${id}-name`, isBackward ? `d${name}, the gradient of ${meaning}${size}` : `${name}, ${meaning}${size}`);
    showMaps($(id), op[isBackward ? `d${name}` : name], MOST_MAPS);
  }
}
