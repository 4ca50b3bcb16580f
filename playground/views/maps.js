// Numbers as colours, and slices as pictures.
import {range} from "../plan.js";
import {element, rebuild, short} from "./dom.js";

const NIGHT = [17, 25, 39];
export const POSITIVE = [126, 240, 180];
export const NEGATIVE = [176, 124, 255];
export const CLASS_COLOURS = [[8, 12, 20], [240, 168, 20], [86, 180, 233]];  // the lessons' orange and blue

export const css = (colour) => `rgb(${colour})`;
export const grey = (brightness) => Array(3).fill(Math.min(Math.max(50 + 155 * brightness, 0), 255));
export const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

/** A colour scale on which `limit` is brightest. With a `power` below 1, small values show better. */
export function signedScale(limit, power = 0.8) {
  return (value) => {
    const share = limit > 0 ? Math.min(Math.abs(value) / limit, 1) ** power : 0;
    const to = value < 0 ? NEGATIVE : POSITIVE;
    return [NIGHT[0] + share * (to[0] - NIGHT[0]), NIGHT[1] + share * (to[1] - NIGHT[1]), NIGHT[2] + share * (to[2] - NIGHT[2])];
  };
}

/** Gives the canvas one pixel for each value. `colourAt(row, column)` may be null, which leaves the pixel clear. */
export function paint(canvas, rows, columns, colourAt) {
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, {width: columns, height: rows});
  const pixels = new ImageData(columns, rows);
  const {data} = pixels;
  for (let i = 0; i < rows * columns; ++i) {
    const colour = colourAt(Math.floor(i / columns), i % columns);
    if (colour) [data[4 * i], data[4 * i + 1], data[4 * i + 2], data[4 * i + 3]] = [colour[0], colour[1], colour[2], 255];
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

/** One channel of a slice (C, H, W), on a scale of its own. */
export function paintChannel(canvas, {shape: [, rows, columns], values}, channel) {
  const own = values.subarray(channel * rows * columns, (channel + 1) * rows * columns);
  const colourOf = signedScale(largest(own));
  paint(canvas, rows, columns, (row, column) => colourOf(own[row * columns + column]));
}

/** Shows up to `most` channels of a slice, or a tensor of one number as that number. */
export function showMaps(parent, tensor, most) {
  if (tensor.shape.length === 0) {
    rebuild(parent, short(tensor.values[0]) + " alone", () => [element("b", {}, short(tensor.values[0]))]);
    return;
  }
  const channels = Math.min(tensor.shape[0], most);
  const columns = channels <= 8 ? Math.min(Math.max(channels, 3), 4) : channels <= 16 ? 6 : 8;
  parent.style.cssText = `--columns: ${columns}; --rows: ${Math.ceil(channels / columns)}`;
  rebuild(parent, channels, () => range(channels).map((c) => element("canvas", {role: "img", title: `channel ${c}`})));
  for (const c of range(channels)) paintChannel(parent.children[c], tensor, c);
}
