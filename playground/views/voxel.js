// The tab about the picked voxel: the network's answer there, and the voxels of the input that it depends on.
import {classNames, SIZE} from "../plan.js";
import {$, count, element, setText, tuple} from "./dom.js";
import {CLASS_COLOURS, css, largest, NEGATIVE, POSITIVE, signedScale} from "./maps.js";
import {drawCubes, drawSlice, indexOf, VOXELS} from "./volumes.js";

const FAINTEST_CUBE = 0.03;  // as a share of the strongest influence

/** Whether every feature map of the last hidden layer is 0 at the voxel. */
function isSilent({ops}, [, h, w]) {
  const maps = ops.findLast(({name}) => name === "relu")?.y;
  return maps?.values.every((value, i) => value === 0 || i % (SIZE * SIZE) !== h * SIZE + w);
}

function reachText(look, voxel, plan) {
  const {values} = look.influence;
  const reached = values.reduce((sum, value) => sum + (value !== 0), 0);
  if (values.some(Number.isNaN)) return "The numbers have overflowed, so the answer means nothing.";
  if (reached === 0) return "Just now, no small change of the input would alter its answer: on every path to it, some feature map is 0.";
  if (isSilent(look, voxel)) {
    return "None of the last layer's feature maps lights up here, and this is the answer that the network gives by default. " +
      "If a green voxel were brighter, those maps would be further from lighting up. If a violet one were, they would be nearer.";
  }
  const through = plan.layers[0].norm ? " Far ones count only faintly, through the averages that the norms take." : "";
  const share = reached === values.length ? "all" : count(reached);
  return `Its answer depends on ${share} of the input's ${count(values.length)} voxels.${through} If a green one were brighter, ` +
    "the network would be surer of its answer. If a violet one were, it would be less sure.";
}

export function showInfluenceCubes(state, {look: {influence}}) {
  if (!influence) return;
  const limit = largest(influence.values);
  const cubes = [];
  influence.values.forEach((value, i) => {
    const share = Math.abs(value) / limit;
    if (share > FAINTEST_CUBE) cubes.push({at: VOXELS[i], colour: value < 0 ? NEGATIVE : POSITIVE, half: 0.55 * Math.sqrt(share)});
  });
  drawCubes($("influence-cubes"), state, cubes);
}

export function showVoxel(state, run) {
  const {plan, image, labels, look} = run;
  if (!look.influence) return;  // it comes with the engine's next look
  const names = classNames(plan);
  const index = indexOf(...state.voxel);
  setText("voxel-title", `Why is the voxel in the red ring called “${names[look.answer.values[index]]}”?`);
  setText("voxel-text", reachText(look, state.voxel, plan));
  setText("voxel-values", `The voxel at ${tuple(state.voxel)} has the brightness ${image.values[index].toFixed(2)}. ` +
    `Its true label is “${names[labels.values[index]]}”. The network says:`);
  $("probabilities").replaceChildren(...names.map((name, c) => {
    const share = Number.isFinite(look.probabilities.values[c]) ? `${Math.round(100 * look.probabilities.values[c])}%` : "NaN";
    const style = `--share: ${share}; --colour: ${c === 0 ? "#b9c1ce" : css(CLASS_COLOURS[c])}`;
    return element("div", {style}, name, element("b", {}, share));
  }));

  const colourOf = signedScale(largest(look.influence.values), 0.6);
  drawSlice($("influence-slice"), state.voxel, (i) => colourOf(look.influence.values[i]));
  showInfluenceCubes(state, run);
}
