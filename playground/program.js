// Writes the C++ program that trains as the page does, with the same first weights and the same volumes.
import {SIZE, STEPS} from "./plan.js";

function layerFunction({norm}) {
  return `// A 3x3x3 convolution that keeps the size, or halves it with a stride of 2.
vg::Sequential layer(int in, int out, vg::ConvOptions options = {}) {
  options.padding = 1;
  return vg::Sequential(vg::Conv3d(in, out, 3, options),${norm ? `
                        vg::InstanceNorm3d(out, {.affine = true}),` : ""} vg::ReLU());
}
`;
}

function tableConstant({table}) {
  return `// A row for each input channel, and a column for each output. O is connected.
const vg::ConnectionTable table = {
${table.split("\n").map((row) => `    "${row}",`).join("\n")}
};
`;
}

function member(layer) {
  const channels = `${layer.in}, ${layer.out}`;
  const options = layer.table ? ", {.connections = table}" : layer.stride > 1 ? `, {.stride = ${layer.stride}}` : "";
  const made = {conv: `layer(${channels}${options})`, up: `vg::ConvTranspose3d(${channels}, 2, {.stride = 2})`,
                head: `vg::Conv3d(${channels}, 1)`}[layer.kind];
  return `  vg::Module& ${layer.name} = add("${layer.name}", ${made});`;
}

/** A line for each level on the way down, and on the way up. */
function forwardLines(layers) {
  const skipName = (name) => `skip${layers.find((layer) => layer.name === name).level}`;
  const lines = [];
  let value = "x";
  let isDeclared = false;
  for (const [i, layer] of layers.entries()) {
    value = `${layer.name}(${layer.skip ? `vg::cat({${value}, ${skipName(layer.skip)}}, 1)` : value})`;
    const next = layers[i + 1];
    if (!next) {
      lines.push(`return ${value};`);
    } else if (layers.some(({skip}) => skip === layer.name)) {
      lines.push(`const vg::Tensor ${skipName(layer.name)} = ${value};`);
      value = skipName(layer.name);
    } else if (next.level !== layer.level) {
      lines.push(`${isDeclared ? "" : "vg::Tensor "}y = ${value};`);
      [value, isDeclared] = ["y", true];
    }
  }
  return lines;
}

export function programOf({layers, rate, momentum, seed, hollow, oneVolume}) {
  const volume = `vg::${hollow ? "make_hollow_phantoms" : "make_phantoms"}(1, ${SIZE}, volumes)`;
  const batch = `const auto [images, labels] = ${volume};`;
  const helpers = [...layers.filter(({table}) => table).map(tableConstant), ...layers.length > 1 ? [layerFunction(layers[0])] : []];
  return `#include <iostream>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

${helpers.map((text) => `${text}\n`).join("")}struct Net : vg::Module {
${layers.map(member).join("\n")}

  vg::Tensor forward(const vg::Tensor& x) override {
${forwardLines(layers).map((line) => `    ${line}`).join("\n")}
  }
};

vg::Tensor loss_of(const vg::Tensor& logits, const vg::Tensor& labels) {
  return vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
}

int main() {
  vg::manual_seed(${seed});
  Net net;
  vg::SGD sgd(net.parameters(), {.lr = ${rate}, .momentum = ${momentum}${momentum > 0 ? ", .nesterov = true" : ""}});
  vg::Generator volumes(${seed + 1});
  const vg::LabeledBatch unseen = ${volume};  // in the pictures${oneVolume ? `\n  ${batch}` : ""}

  for (int step = 1; step <= ${STEPS}; ++step) {${oneVolume ? "" : `\n    ${batch}`}
    vg::Tape tape;
    const vg::Tensor loss = loss_of(net(images), labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    std::cout << "step " << step << ": loss " << loss.item() << '\\n';
  }
  const vg::Tensor logits = net(unseen.images);
  std::cout << "on the unseen scan: loss " << loss_of(logits, unseen.labels).item() << ", Dice "
            << vg::mean_dice(vg::argmax(logits, 1), unseen.labels, 3) << '\\n';
}
`;
}
