// The experiments that the lessons link to, as index.html?preset=NAME. Each tells what it shows after one run, and
// offers a `next` change to compare it with. tests/playground/claims.py holds each story against the numbers.

const NETWORK = "Change the network";
const TRAINING = "Break the training";
const LOOK = "Look inside";

export const PRESETS = {
  "default": {
    group: "Start here", title: "Balls and tubes", lesson: "00_introduction",
    story: "The network must label each voxel (3-D pixel) of a scan as ball, tube or background. Both shapes are equally bright, so it has " +
      "to learn their form, even where the edge cuts a tube short. For a while it says background everywhere.",
    next: {settings: {depth: 0}, label: "Try a single layer",
           story: "One layer sees one voxel's brightness. It finds the shapes, but cannot tell a ball from a tube."},
  },
  "one-layer": {
    group: NETWORK, title: "One layer", lesson: "03_network", tab: "kernels", layer: "head", settings: {depth: 0},
    story: "With one layer, each score is a straight line: a weight times the voxel's brightness, plus a bias. That finds the " +
      "shapes, but cannot tell a ball from a tube.",
    next: {settings: {depth: 1}, label: "Add two layers", story: "Two convolutions with ReLUs look at a voxel's neighbours, and can tell thick from thin."},
  },
  "connections": {
    group: NETWORK, title: "A connection table", lesson: "07_connections", tab: "kernels", settings: {connections: "groups"},
    story: "A connection table splits conv2 into two groups, which leaves it half of its kernels, and the network still learns. " +
      "Under Kernels, click one to cut it or to restore it.",
    next: {settings: {connections: "depthwise"}, label: "Keep only the diagonal",
           story: "Each output of conv2 now reads one input: a depthwise convolution. Even that learns."},
  },
  // At the default rate, a U-Net on hollow balls can forget what it has learned, and rounding decides whether it does.
  "shallow": {
    group: NETWORK, title: "Too shallow", lesson: "09_segmentation", tab: "voxel", settings: {shapes: "hollow", depth: 1, norm: false, rate: 0.01},
    story: "Some balls have a cavity, but two convolutions see only 5 voxels wide. From a ball's skin they cannot see its centre, " +
      "so there they must guess, however long they train.",
    next: {settings: {depth: 3, norm: true}, label: "Use a U-Net", story: "A U-Net sees a whole ball at once, and tells the two kinds apart."},
  },
  "unet": {
    group: NETWORK, title: "A U-Net", lesson: "10_unet", tab: "voxel", settings: {shapes: "hollow", rate: 0.01},
    story: "Some balls have a cavity at their centre, which shows only in a slice. A U-Net's coarse levels see a whole ball at once, so it " +
      "labels even the skin rightly.",
    next: {settings: {depth: 1}, label: "Keep only the top level", story: "Without the coarse levels, the skin of a ball is a guess."},
  },
  "no-skips": {
    group: NETWORK, title: "No skips", lesson: "10_unet", settings: {skips: false}, layer: "conv10",
    story: "Without skips, everything must pass through a volume of only 6³ voxels. The edges of the shapes come out rough, and " +
      "the Dice score rises slowly.",
    next: {settings: {skips: true}, label: "Turn the skips on", story: "The skips bring the fine detail across, and the edges are sharp early on."},
  },
  "rate-too-high": {
    group: TRAINING, title: "Rate too high", lesson: "08_sgd", settings: {rate: 10},
    story: "Each step overshoots. The loss leaps about, often above where it began, and the network does not find the shapes.",
    next: {settings: {rate: 0.1}, label: "Lower the rate to 0.1", story: "With shorter steps, the same network learns."},
  },
  "rate-too-low": {
    group: TRAINING, title: "Rate too low", lesson: "12_troubleshooting", settings: {rate: 0.0001},
    story: "Nothing is broken, and the loss does fall. But the steps are so short that 200 of them get almost nowhere.",
    next: {settings: {rate: 0.1}, label: "Raise the rate to 0.1", story: "With longer steps, the same network learns."},
  },
  "no-momentum": {
    group: TRAINING, title: "No momentum", lesson: "08_sgd", settings: {rate: 0.003, momentum: 0},
    story: "Plain gradient descent creeps at this rate, since each step forgets the ones before it.",
    next: {settings: {momentum: 0.9}, label: "Add momentum", story: "Steps that point the same way now add up, so the same rate goes much farther."},
  },
  "no-norm": {
    group: TRAINING, title: "No norm", lesson: "12_troubleshooting", tab: "gradients", layer: "conv5", settings: {norm: false, skips: false},
    story: "With no norms, and no skips to go around by, the gradient fades on its way back: read the numbers below the " +
      "layers. The first layers get almost none, and the network does not learn.",
    next: {settings: {norm: true}, label: "Turn the norm on", story: "With norms, every layer gets a gradient of a useful size, and the network learns."},
  },
  "overfitting": {
    group: TRAINING, title: "Overfitting", lesson: "12_troubleshooting", settings: {scans: "one"},
    story: "The network trains on a single scan, and learns it by heart. Its loss there (pink) keeps falling, while that on the " +
      "test scan, which is new to it (blue), gets stuck.",
    next: {settings: {scans: "new"}, label: "Train on new scans", story: "With a new scan at each step, the two losses fall together."},
  },
  "voxels": {
    group: LOOK, title: "A volume is voxels", lesson: "01_tensors", tab: "voxel",
    story: "A scan is a tensor, which is a grid of 24 × 24 × 24 numbers, one for each voxel. Move the slice through it, and click a voxel to " +
      "read its index and its brightness.",
    next: {settings: {seed: 1}, label: "Show another scan", story: "Another seed makes another 13,824 numbers, in the same shape."},
  },
  "tape": {
    group: LOOK, title: "The tape", lesson: "02_tape", tab: "tape", settings: {depth: 1, norm: false},
    story: "This small network leaves 8 operations on the tape. Under Tape, press Next to follow the scan to the loss, and then " +
      "the gradient all the way back.",
    next: {settings: {depth: 3, norm: true}, label: "See a U-Net's tape", story: "A U-Net's tape is longer, and is read in just the same way."},
  },
  "features": {
    group: LOOK, title: "Feature maps", lesson: "04_convolution", layer: "conv1",
    story: "Each convolution slides small kernels over its input, and gives one feature map for each channel. Click the layers " +
      "in turn: the maps get coarser on the way down, and sharp again at the end.",
    next: {settings: {width: 2}, label: "Use only 2 channels", story: "The top level now has only two maps to carry all that the network knows. " +
      "For shapes as simple as these, that does about as well."},
  },
  "gradients": {
    group: LOOK, title: "Gradients", lesson: "05_gradients", tab: "gradients", layer: "head", settings: {depth: 1},
    story: "The gradient starts at the head, at the voxels whose answer is wrong, and each convolution spreads it further back. " +
      "Click the layers from right to left to follow it.",
    next: {settings: {depth: 3}, label: "Follow it through a U-Net", story: "In a U-Net the gradient goes back both down the U and across the skips."},
  },
  "upsampling": {
    group: LOOK, title: "Upsampling", lesson: "06_transposed", layer: "up2",
    story: "The transposed convolution up2 turns 12³ voxels into 24³, by stamping a 2×2×2 kernel for each. The stamps show as " +
      "a checkerboard in its maps. Compare them with those of conv8, before it.",
    next: {settings: {skips: false}, label: "Turn the skips off", story: "Without skips, all fine detail must come through those stamps."},
  },
};
