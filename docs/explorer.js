// The convolution explorer, explorer.html.
"use strict";

// ---- The convolution. Nothing in this part touches the page.

const range = (count) => [...Array(count).keys()];
const tuple = (values) => `(${values.join(", ")})`;
const signed = (number) => String(number).replace("-", "−");
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Every [d, h, w] of a volume, in reading order. */
function voxelsOf([depth, height, width]) {
  return range(depth).flatMap((d) => range(height).flatMap((h) => range(width).map((w) => [d, h, w])));
}

function outputSize(conv) {
  return conv.size.map((size, axis) => {
    const span = conv.dilation[axis] * (conv.kernel[axis] - 1) + 1;
    const padding = 2 * conv.padding[axis];
    return conv.transposed ? (size - 1) * conv.stride[axis] + span - padding + conv.output_padding[axis]
                           : Math.floor((size + padding - span) / conv.stride[axis]) + 1;
  });
}

const weightShape = (conv) => [...conv.transposed ? [conv.inputs, conv.outputs] : [conv.outputs, conv.inputs], ...conv.kernel];

/** Why voxgrad would refuse these settings, or "" if it would not. */
function problemOf(conv) {
  for (const [axis, letter] of [..."DHW"].entries()) {
    if (conv.output_padding[axis] >= Math.max(conv.stride[axis], conv.dilation[axis])) {
      return `Along ${letter}, the output padding must be less than the stride or the dilation.`;
    }
    if (outputSize(conv)[axis] < 1) {
      return conv.transposed ? `Along ${letter}, the padding cuts away the whole output. Use less padding.`
                             : `Along ${letter}, the kernel spans more than the padded input. Use a larger input or more padding.`;
    }
  }
  return "";
}

/**
 * The products that the voxel `at` of one side ("input" or "output") takes part in, as `connections`. Those places of
 * its window that lie in the padding come back as `padding`.
 *
 * A convolution's output and a transposed convolution's input are the "small" side, where each voxel has a window on
 * the other side:  large = small * stride + k * dilation - padding.  From the large side, that is solved for small.
 */
function trace(conv, side, channel, at) {
  const fromOutput = side === "output";
  const isSmall = fromOutput !== conv.transposed;
  const otherSize = fromOutput ? conv.size : outputSize(conv);
  const channels = range(fromOutput ? conv.inputs : conv.outputs)
      .filter((other) => fromOutput ? conv.table[other][channel] : conv.table[channel][other]);
  const connections = [];
  const padding = [];
  for (const k of voxelsOf(conv.kernel)) {
    const voxel = at.map((position, axis) => {
      const shift = k[axis] * conv.dilation[axis] - conv.padding[axis];
      return isSmall ? position * conv.stride[axis] + shift : (position - shift) / conv.stride[axis];
    });
    if (voxel.every((position, axis) => Number.isInteger(position) && position >= 0 && position < otherSize[axis])) {
      for (const other of channels) {
        const [x, y] = fromOutput ? [[other, ...voxel], [channel, ...at]] : [[channel, ...at], [other, ...voxel]];
        connections.push({x, y, voxel, k, w: conv.transposed ? [x[0], y[0], ...k] : [y[0], x[0], ...k]});
      }
    } else if (isSmall && channels.length > 0) {
      padding.push(voxel);
    }
  }
  return {connections, padding};
}

/** The explorer's x and w hold small whole numbers, which follow from their places in reading order. */
function valuesOf(conv) {
  const flat = (index, shape) => index.reduce((place, position, axis) => place * shape[axis] + position, 0);
  return {x: (index) => (7 * flat(index, [conv.inputs, ...conv.size]) + 3) % 11,
          w: (index) => (3 * flat(index, weightShape(conv)) + 4) % 7 - 3};
}

/** The value of y at [channel, d, h, w], with a bias of 0. */
function outputAt(conv, [channel, ...at]) {
  const values = valuesOf(conv);
  return trace(conv, "output", channel, at).connections.reduce((sum, {x, w}) => sum + values.x(x) * values.w(w), 0);
}

function codeOf(conv) {
  const three = (values) => values.every((value) => value === values[0]) ? `${values[0]}` : `{${values.join(", ")}}`;
  const options = Object.entries({stride: 1, padding: 0, dilation: 1, output_padding: 0})
      .filter(([name, usual]) => conv[name].some((value) => value !== usual))
      .map(([name]) => `.${name} = ${three(conv[name])}`);
  if (conv.table.flat().includes(false)) {
    const rows = conv.table.map((row) => `"${row.map((cell) => cell ? "O" : "X").join("")}"`);
    options.push(`.connections = {${rows.join(", ")}}`);
  }
  const parts = [conv.inputs, conv.outputs, three(conv.kernel)];
  if (options.length > 0) parts.push(`{${options.join(", ")}}`);
  return `vg::${conv.transposed ? "ConvTranspose3d" : "Conv3d"} layer(${parts.join(", ")});`;
}

/** What happens to the picked voxel in the forward pass and in the backward pass. */
function describe(conv, side, picked, {connections, padding}) {
  const name = `${side === "output" ? "y" : "x"}${tuple(picked)}`;
  const count = connections.length;
  if (side === "output") {
    if (count === 0) return [`${name} reads no input, so it is just the bias.`, "Its gradient goes to the bias alone."];
    const zeros = padding.length > 0 ? ` Its window also covers ${plural(padding.length, "zero")} of padding, shown in grey.` : "";
    return [`${name} reads ${plural(count, "input value")}, shown in blue. It multiplies each by a green weight, and adds the products and the bias.${zeros}`,
            "Its gradient dy goes back along the same connections. Each blue input gets dy times its weight, each green weight gets dy times its input, and the bias gets dy."];
  }
  if (count === 0) return [`No output reads ${name}.`, "Its gradient is zero."];
  const cut = padding.length > 0 ? ` The padding cuts off ${plural(padding.length, "more place")}, shown in grey.` : "";
  return [`${name} goes into ${plural(count, "output value")}, shown in blue, each time through another green weight.${cut}`,
          "Its gradient comes back from those outputs: it is the sum of each one's dy times the weight that joins the two."];
}

// ---- Drawing

const ORANGE = [240, 168, 20], BLUE = [110, 196, 242], GREEN = [90, 210, 165], GREY = [225, 225, 225];
const view = {turn: 0.5, tilt: 0.45};

/** Draws each of `cubes`, and a dot for every other voxel, with room for a `margin` around them. Returns the picture. */
function drawVolume(canvas, size, margin, cubes) {
  const picture = new Voxels.Picture(canvas, size, view, Math.hypot(...size.map((length, axis) => length + 2 * margin[axis])) / 0.9);
  picture.frame({stroke: "#bbb"});
  picture.cubes([...voxelsOf(size).map((at) => ({at, half: 0.07})), ...cubes.map((cube) => ({...cube, edge: "#0006"}))]);
  if (canvas.tabIndex < 0) return picture;  // the small view of the kernel has no room for labels
  for (const [axis, letter] of [..."DHW0"].entries()) {  // each letter stands at the far end of its axis
    picture.label(size.map((length, a) => a === axis ? length - 0.2 : -0.7), letter, {colour: "#1e1e1e", halo: "#fff"});
  }
  return picture;
}

// ---- The page

const $ = (id) => document.getElementById(id);
const ROWS = {  // a label, the least and the largest value, and the usual one
  size: ["Input size", 1, 7, 5], kernel: ["Kernel", 1, 4, 3], stride: ["Stride", 1, 3, 1],
  padding: ["Padding", 0, 3, 0], dilation: ["Dilation", 1, 3, 1], output_padding: ["Output padding", 0, 2, 0],
};
const EXAMPLES = {
  "a plain convolution": {},
  "padding that keeps the size": {padding: 1},
  "downsampling by a stride": {size: 6, stride: 2, padding: 1},
  "dilation": {size: 7, dilation: 2},
  "a U-Net's upsampling": {transposed: true, size: 3, kernel: 2, stride: 2},
  "overlapping upsampling": {transposed: true, size: 3, stride: 2},
  "a depthwise convolution": {channels: 3, depthwise: true},
  "a pointwise convolution": {channels: 3, kernel: 1},
};
const shown = {};  // for each side, the picture that was last drawn

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A number field's value, held within its limits. A field that is being typed in is left as it is. */
function numberIn(id) {
  const field = $(id);
  const value = Math.min(Math.max(Math.round(Number(field.value)), field.min), field.max);
  if (field !== document.activeElement) field.value = value;
  return value;
}

function readSettings() {
  const conv = {transposed: $("transposed").checked, inputs: numberIn("inputs"), outputs: numberIn("outputs")};
  for (const name in ROWS) conv[name] = range(3).map((axis) => numberIn(`${name}-${axis}`));
  if (!conv.transposed) conv.output_padding = [0, 0, 0];
  conv.table = range(conv.inputs).map((i) => range(conv.outputs).map((o) => $(`table-${i}-${o}`).checked));
  return conv;
}

/** A cube has room for one number, so the pictures give those of the first channel that is connected. */
const firstChannelOf = ({connections}) => connections.filter(({w}) => w[0] === connections[0].w[0] && w[1] === connections[0].w[1]);

/** The products that the picked voxel takes part in, and for an output their sum. */
function showValues(conv, side, picked, {connections}) {
  const values = valuesOf(conv);
  const number = (className, value) => element("span", {className: `number ${className}`}, signed(value));
  const product = ({x, w}) => [number(side === "input" ? "picked" : "linked", values.x(x)), "×", number("weight", values.w(w))];
  const term = (...parts) => [element("span", {className: "term"}, ...parts), " "];
  if (side === "input") {
    $("values").replaceChildren(...term(`x${tuple(picked)} = `, number("picked", values.x(picked)), "."),
                                ...connections.flatMap((link) => term(`y${tuple(link.y)} gets `, ...product(link), ".")));
  } else {
    $("values").replaceChildren(...term(`y${tuple(picked)} =`), ...connections.flatMap((link, i) => term(i > 0 ? "+ " : "", ...product(link))),
                                ...term(connections.length > 0 ? "= " : "", number("picked", outputAt(conv, picked))));
  }
}

function showSide(conv, side, picked, found) {
  const size = side === "input" ? conv.size : outputSize(conv);
  const channels = side === "input" ? conv.inputs : conv.outputs;
  const isPicked = side === $("side").value;
  const cube = (index, style) =>
    ({at: index.slice(1), text: signed(side === "input" ? valuesOf(conv).x(index) : outputAt(conv, index)), ...style});
  const cubes = isPicked ? [cube(picked, {colour: ORANGE, half: 0.48})]
                         : [...firstChannelOf(found).map(({x, y}) => cube(side === "input" ? x : y, {colour: BLUE})),
                            ...found.padding.map((at) => ({at, colour: GREY, half: 0.2}))];
  const isPadded = (side === "output") === conv.transposed;
  shown[side] = drawVolume($(`${side}-view`), size, isPadded ? conv.padding : [0, 0, 0], cubes);

  const lit = isPicked ? [picked[0]] : found.connections.map(({x, y}) => (side === "input" ? x : y)[0]);
  const style = (channel) => `channel ${lit.includes(channel) ? (isPicked ? "picked" : "linked") : ""}`;
  $(`${side}-channels`).replaceChildren("channel ", ...range(channels).map((c) => element("span", {className: style(c)}, c)));
  $(`${side}-shape`).textContent = tuple([1, channels, ...size]);
}

function update() {
  const conv = readSettings();
  $("output_padding-0").closest("tr").hidden = !conv.transposed;
  for (const [r, row] of [...$("table").rows].entries()) {
    for (const [c, cell] of [...row.cells].entries()) cell.hidden = r > conv.inputs || c > conv.outputs;
  }
  const problem = $("problem").textContent = problemOf(conv);
  $("problem").hidden = !problem;
  $("result").hidden = Boolean(problem);
  if (problem) return;

  const side = $("side").value;
  const limits = side === "input" ? [conv.inputs, ...conv.size] : [conv.outputs, ...outputSize(conv)];
  const picked = limits.map((limit, i) => {
    $(`pick-${i}`).max = limit - 1;
    return numberIn(`pick-${i}`);
  });
  const found = trace(conv, side, picked[0], picked.slice(1));
  showSide(conv, "input", picked, found);
  showSide(conv, "output", picked, found);
  drawVolume($("kernel-view"), conv.kernel, [0, 0, 0],
             firstChannelOf(found).map(({k, w}) => ({at: k, colour: GREEN, text: signed(valuesOf(conv).w(w))})));
  showValues(conv, side, picked, found);

  $("weight-shape").textContent = tuple(weightShape(conv));
  const [forward, backward] = describe(conv, side, picked, found);
  if ($("forward").textContent !== forward) {  // a screen reader would read unchanged text out again
    $("forward").textContent = forward;
    $("backward").textContent = backward;
  }
  $("connections").replaceChildren(...found.connections.map(({x, w, y}) =>
      element("tr", {}, ...[x, w, y].map((index) => element("td", {}, tuple(index))))));
  $("code").textContent = codeOf(conv);
  $("copied").textContent = "";
}

function pick(side, voxel) {
  $("side").value = side;
  voxel.forEach((position, axis) => { $(`pick-${axis + 1}`).value = position; });
  update();
}

function turn(sideways, downwards) {
  Voxels.turn(view, sideways, downwards);
  update();
}

function loadExample() {
  const example = EXAMPLES[$("example").value];
  $("transposed").checked = Boolean(example.transposed);
  $("inputs").value = $("outputs").value = example.channels ?? 1;
  for (const name in ROWS) {
    for (const axis of range(3)) $(`${name}-${axis}`).value = example[name] ?? ROWS[name][3];
  }
  for (const i of range(4)) {
    for (const o of range(4)) $(`table-${i}-${o}`).checked = !example.depthwise || i === o;
  }
  pick(example.transposed ? "input" : "output", [0, 0, 0]);
}

function buildForm() {
  $("example").append(...Object.keys(EXAMPLES).map((name) => element("option", {}, name)));
  for (const [name, [label, min, max]] of Object.entries(ROWS)) {
    const fields = range(3).map((axis) =>
        element("input", {type: "number", id: `${name}-${axis}`, min, max, ariaLabel: `${label} along ${"DHW"[axis]}`}));
    for (const field of fields) {
      field.addEventListener("input", () => {
        if ($("together").checked) fields.filter((other) => other !== field).forEach((other) => { other.value = field.value; });
      });
    }
    $("axes").append(element("tr", {}, element("th", {scope: "row"}, label), ...fields.map((field) => element("td", {}, field))));
  }
  const box = (i, o) => element("input", {type: "checkbox", id: `table-${i}-${o}`, ariaLabel: `Input ${i} feeds output ${o}`});
  $("table").append(
      element("tr", {}, element("td"), ...range(4).map((o) => element("th", {scope: "col"}, `out ${o}`))),
      ...range(4).map((i) => element("tr", {}, element("th", {scope: "row"}, `in ${i}`), ...range(4).map((o) => element("td", {}, box(i, o))))));
}

function listenToVolume(side) {
  Voxels.listen($(`${side}-view`), {
    onTurn: turn,
    onClick: (event) => pick(side, shown[side].voxelAt(event, voxelsOf(shown[side].size))),
    onMove: (move) => pick(side, move.map((step, axis) => numberIn(`pick-${axis + 1}`) + step)),
  });
}

buildForm();
listenToVolume("input");
listenToVolume("output");
$("example").addEventListener("input", loadExample);
for (const form of document.forms) {
  form.addEventListener("input", update);
  form.addEventListener("focusout", () => setTimeout(update));  // puts a number that is out of range right
  form.addEventListener("submit", (event) => event.preventDefault());
}
addEventListener("resize", update);
$("copy").addEventListener("click", async () => {
  getSelection().selectAllChildren($("code"));
  try {
    await navigator.clipboard.writeText($("code").textContent);
    $("copied").textContent = "Copied.";
  } catch {
    $("copied").textContent = "The browser did not allow that. The line is selected, so copy it with the keyboard.";
  }
});
loadExample();
