// From the switches to a list of layers. The engine, the diagram and the C++ program are all made from that list.

export const SIZE = 24;    // voxels along each axis, as in engine/training.hpp
export const STEPS = 200;  // in one run
export const TABLE_LAYER = "conv2";

export const range = (count) => [...Array(count).keys()];

/** The connection table: a row of O (connected) and X for each input channel. */
export function tableOf({connections, width}) {
  const isConnected = {all: () => true, groups: (i, o) => i < width / 2 === o < width / 2, depthwise: (i, o) => i === o}[connections];
  if (!isConnected) return connections.split("-");
  return range(width).map((i) => range(width).map((o) => isConnected(i, o) ? "O" : "X").join(""));
}

/** A U-Net, as engine/network.hpp describes its layers. `level` says how often a layer's result has been halved. */
function layersOf(settings) {
  const {depth, width, skips, norm} = settings;
  const layers = [];
  const add = (kind, out, level, {stride = 1, skip} = {}) => {
    const name = kind === "head" ? kind : `${kind}${layers.filter((layer) => layer.kind === kind).length + 1}`;
    const table = name === TABLE_LAYER && settings.connections !== "all" ? tableOf(settings).join("\n") : "";
    const inputs = (layers.at(-1)?.out ?? 1) + (skip?.out ?? 0);
    layers.push({name, kind, in: inputs, out, level, stride, norm: norm && kind === "conv", skip: skip?.name ?? "", table});
    return layers.at(-1);
  };

  const ends = range(depth).map((level) => {
    add("conv", width << level, level, {stride: level === 0 ? 1 : 2});
    return add("conv", width << level, level);
  });
  for (let level = depth - 2; level >= 0; --level) {
    add("up", width << level, level);
    add("conv", width << level, level, {skip: skips ? ends[level] : undefined});
    add("conv", width << level, level);
  }
  add("head", 3, 0);
  return layers;
}

export function planOf(settings) {
  const {rate, momentum, seed} = settings;
  return {layers: layersOf(settings), rate, momentum, seed, hollow: settings.shapes === "hollow", oneVolume: settings.scans === "one"};
}

export const classNames = (plan) => plan.hollow ? ["background", "solid ball", "hollow ball"] : ["background", "ball", "tube"];

/** The layer that ran an op of the tape: "conv1" for the scope "conv1.0". It is "" for a join and for the loss. */
export const layerOf = (op) => op.scope.split(".")[0];
