// The network as a U of layers, each with a live picture of its first channel.
import {layerOf, SIZE} from "../plan.js";
import {$, count, element, rebuild, setText} from "./dom.js";
import {CLASS_COLOURS, grey, paint, paintChannel} from "./maps.js";
import {indexOf} from "./volumes.js";

/** The input and the layers, each with a column and a row. The way down and up is drawn straight down and up. */
function placesOf(layers) {
  const places = [{name: "input", column: 0, row: 0}];
  for (const layer of layers) {
    const row = layer.kind === "up" ? layer.level + 1 : layer.level;
    const last = places.at(-1);
    places.push({...layer, row, column: last.column + (row === last.row ? 1 : 0)});
  }
  const [columns, rows] = [places.at(-1).column + 1, Math.max(...places.map(({row}) => row)) + 1];
  const at = (place) => ({...place, x: 100 * (place.column + 0.5) / columns, y: 100 * (place.row + 0.42) / rows});
  return {columns, rows, places: places.map(at)};
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function wires(places) {
  const sizes = [...new Map(places.map(({row, y}) => [row, y]))].slice(1).map(([row, y]) =>
    svg("text", {class: "size", x: 0, y: `${y}%`, dy: 4}, `1/${2 ** row} size`));
  const line = (from, to, kind) => svg("line", {class: kind, x1: `${from.x}%`, y1: `${from.y}%`, x2: `${to.x}%`, y2: `${to.y}%`});
  return svg("svg", {"aria-hidden": true}, ...sizes, ...places.slice(1).flatMap((to, i) => {
    const from = places.find(({name}) => name === to.skip);
    const skip = from ? [line(from, to, "skip"), svg("text", {x: `${(from.x + to.x) / 2}%`, y: `${to.y}%`, dy: -5}, "skip")] : [];
    return [line(places[i], to, ""), ...skip];
  }));
}

function build(layers, actions) {
  const {columns, rows, places} = placesOf(layers);
  $("diagram").style.cssText = `--columns: ${columns}; --rows: ${rows}`;
  return [wires(places), ...places.map(({name, kind, out, level, x, y}) => {
    const properties = {id: `layer-${name}`, className: kind && kind !== "head" ? "layer stack" : "layer", style: `left: ${x}%; top: ${y}%`};
    const parts = [element("canvas"), element("span", {id: `label-${name}`}, name)];
    if (!kind) return element("div", properties, ...parts);
    const title = `${name}: ${out} channels of ${Array(3).fill(SIZE >> level).join(" × ")} voxels`;
    return element("button", {...properties, title, ariaLabel: title, onclick: () => actions.pickLayer(name)}, ...parts);
  })];
}

export function showDiagram(state, {plan, image, look, parameters}, actions) {
  rebuild($("diagram"), JSON.stringify(plan.layers), () => build(plan.layers, actions));
  const canvasOf = (name) => $(`layer-${name}`).firstChild;
  const paintVolume = (name, colourAt) => paint(canvasOf(name), SIZE, SIZE, (h, w) => colourAt(indexOf(state.voxel[0], h, w)));
  const hasGradients = state.tab === "gradients" && look.ops[0].dy !== null;
  const lit = state.tab === "tape" ? state.tapeLayer : ["features", "kernels", "gradients"].includes(state.tab) ? state.layer : "";

  paintVolume("input", (i) => grey(image.values[i]));
  for (const {name, kind} of plan.layers) {
    const ops = look.ops.filter((op) => layerOf(op) === name);
    if (kind === "head" && !hasGradients) paintVolume(name, (i) => CLASS_COLOURS[look.answer.values[i]]);
    else paintChannel(canvasOf(name), hasGradients ? ops.at(-1).dy : ops.at(-1).y, 0);
    setText(`label-${name}`, hasGradients ? ops[0].meanSlope.toExponential(0) : name);
    $(`layer-${name}`).ariaPressed = name === lit;
  }
  const flow = plan.layers.some(({kind}) => kind === "up") ? `A U-Net of ${count(parameters)} weights, run down and up the U.`
    : `${count(parameters)} weights. The scan flows from left to right.`;
  setText("network-note", hasGradients ? "Gradients flow from right to left. Each number says how hard they push a layer's weights."
    : `${flow} Click a layer to look inside.`);
}
