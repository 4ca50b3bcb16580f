// The switches: what each may be, and how they are kept in the page's address.
import {PRESETS} from "./presets.js";

const numbers = (...values) => values.map((value) => [value, String(value)]);
const ON_OFF = [[true, "on"], [false, "off"]];

/** Each switch has a label, a hint, and its choices as [value, text]. `needs` is the least depth at which it matters. */
export const SWITCHES = {
  depth: {
    label: "Depth", choices: [[0, "1 layer only"], [1, "1 level"], [2, "2 levels"], [3, "3 levels"], [4, "4 levels"]],
    hint: "A level is a row of layers. Each further one works on a volume of half the size, so the network sees farther around each voxel.",
  },
  width: {
    label: "Width", needs: 1, choices: numbers(2, 4, 8, 16),
    hint: "The width is the number of feature maps in each layer of the top level. It doubles at each level below.",
  },
  skips: {
    label: "Skips", needs: 2, choices: ON_OFF,
    hint: "A skip carries fine detail across the U, past the coarse levels that would blur it.",
  },
  norm: {
    label: "Norm", needs: 1, choices: ON_OFF,
    hint: "A norm rescales each feature map, so that signals and gradients do not fade from layer to layer.",
  },
  connections: {
    label: "Connections", needs: 1, choices: [["all", "all"], ["groups", "2 groups"], ["depthwise", "one each"]],
    hint: "The connection table says which input channels of conv2 feed which outputs. Edit it under Kernels.",
  },
  rate: {
    label: "Learning rate", choices: numbers(0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10, 100),
    hint: "The learning rate says how far each step moves the weights against their gradients.",
  },
  momentum: {
    label: "Momentum", choices: numbers(0, 0.5, 0.9, 0.99),
    hint: "Momentum is the share of the last move that a step keeps, so steps in one direction add up.",
  },
  shapes: {
    label: "Shapes", choices: [["tubes", "balls, tubes"], ["hollow", "hollow balls"]],
    hint: "A tube is thinner than a ball. A hollow ball differs from a solid one only at its centre, which is harder to see.",
  },
  scans: {
    label: "Train on", choices: [["new", "new scans"], ["one", "one scan"]],
    hint: "Each step trains on a new scan, or always on the same one. The scan in the pictures is never among them.",
  },
  seed: {
    label: "Seed", choices: numbers(0, 1, 2, 3, 4),
    hint: "The seed picks the first weights and the scans. Try another, to see how much of a result is luck.",
  },
};

const DEFAULTS = {depth: 3, width: 8, skips: true, norm: true, connections: "all", rate: 0.1, momentum: 0.9,
                  shapes: "tubes", scans: "new", seed: 0};

export const settingsOf = (preset) => ({...DEFAULTS, ...PRESETS[preset].settings});

/** A table of the reader's own is kept as its rows, as in "OX-XO". */
export const isOwnTable = (text, width) => new RegExp(`^[OX]{${width}}(-[OX]{${width}}){${width - 1}}$`).test(text);

/** The choice of a switch that `text` stands for, or undefined. */
export const choiceOf = (name, text) => SWITCHES[name].choices.find(([value]) => String(value) === text)?.[0];

/** Reads "?preset=shallow&rate=0.01". What it cannot use is left out, and named in `problems`. */
export function fromQuery(search) {
  const query = new URLSearchParams(search);
  const problems = [];
  let preset = query.get("preset") ?? "default";
  if (!Object.hasOwn(PRESETS, preset)) {
    problems.push(`There is no preset "${preset}", so this is the default one.`);
    preset = "default";
  }
  const settings = settingsOf(preset);
  for (const name of Object.keys(SWITCHES).filter((key) => query.has(key))) {
    const text = query.get(name);
    const value = name === "connections" && isOwnTable(text, settings.width) ? text : choiceOf(name, text);
    if (value !== undefined) settings[name] = value;
    else problems.push(`The ${name} cannot be "${text}". It is one of ${SWITCHES[name].choices.map(([v]) => v).join(", ")}.`);
  }
  return {preset, settings, problems};
}

/** The settings that differ from the preset's, as [name, value]. */
export const changesFrom = (preset, settings) =>
  Object.entries(settings).filter(([name, value]) => value !== settingsOf(preset)[name]);

export const toQuery = (preset, settings) => `?${new URLSearchParams([["preset", preset], ...changesFrom(preset, settings)])}`;
