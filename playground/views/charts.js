// The Dice score and the loss, step by step.
import {range} from "../plan.js";
import {$, setText, short} from "./dom.js";

const MARGIN = {left: 32, right: 12, top: 9, bottom: 17};
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** `ticks` are the marked values from the bottom up, at even distances. `warp` makes them evenly spaced numbers. */
function drawChart(canvas, steps, ticks, warp, curves) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [low, high] = [warp(ticks[0]), warp(ticks.at(-1))];
  const x = (step) => MARGIN.left + step / steps * (width - MARGIN.left - MARGIN.right);
  const y = (value) => MARGIN.top + Math.min(Math.max((high - warp(value)) / (high - low), 0), 1) * (height - MARGIN.top - MARGIN.bottom);

  Object.assign(pen, {font: "10.5px system-ui, sans-serif", textAlign: "right", textBaseline: "middle", lineJoin: "round"});
  for (const tick of ticks) {
    pen.fillStyle = colour("line");
    pen.fillRect(x(0), Math.round(y(tick)), x(steps) - x(0), 1);
    pen.fillStyle = colour("faint");
    pen.fillText(short(tick), x(0) - 5, y(tick));
  }
  pen.textAlign = "center";
  for (const step of [0, steps / 2, steps]) pen.fillText(step === 0 ? "step 0" : step, x(step), height - 6);

  for (const [name, values] of Object.entries(curves)) {
    const points = values.slice(0, steps + 1).filter(Number.isFinite).map((value, step) => [x(step), y(value)]);
    pen.strokeStyle = pen.fillStyle = colour(name);
    pen.lineWidth = name === "unseen" ? 2 : 1.25;
    pen.setLineDash(name === "previous" ? [4, 3] : []);
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
    if (name !== "unseen" || points.length === 0) continue;
    pen.beginPath();
    pen.arc(...points.at(-1), 3.5, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Powers of ten that span the losses, at most five of them. */
function lossTicks(losses) {
  const powers = losses.filter((loss) => Number.isFinite(loss) && loss > 0).map(Math.log10);
  const low = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), -1)), -4);
  const high = Math.min(Math.ceil(powers.reduce((a, b) => Math.max(a, b), 1)), 12);
  const stride = Math.ceil((high - low) / 4);
  return range(Math.ceil((high - low) / stride) + 1).map((i) => 10 ** (low + i * stride));
}

export function showCharts({run, previous, step, isPlaying, hasDiverged}) {
  const losses = {previous: previous?.loss ?? [], training: run.trainingLoss, unseen: run.loss};
  drawChart($("dice-chart"), run.end, [0, 0.5, 1], (dice) => dice, {previous: previous?.dice ?? [], unseen: run.dice});
  drawChart($("loss-chart"), run.end, lossTicks(Object.values(losses).flat()), Math.log10, losses);
  setText("dice", run.look.dice.toFixed(2));
  setText("loss", short(run.look.loss));
  $("previous-key").hidden = !previous;
  setText("previous-text", previous ? `last run (Dice ${previous.dice.at(-1).toFixed(2)})` : "");
  const finished = step === run.end ? "Done. Press play to train on." : "Paused.";
  setText("status", hasDiverged ? "The numbers have overflowed. Try a lower rate." : isPlaying ? "" : finished);
}
