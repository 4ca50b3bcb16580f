// Runs the engine away from the page's thread, so that the page never waits for it. Each message gets one reply.
import loadEngine from "./engine.js";

const loading = loadEngine();
let engine = null;

self.addEventListener("message", async ({data: {plan, train, wanted}}) => {
  try {
    const {Engine} = await loading;
    if (plan) {
      engine?.delete();
      engine = new Engine(plan);
      self.postMessage(engine.describe());
    } else {
      const trainingLoss = train ? engine.step() : null;
      self.postMessage({trainingLoss, look: engine.look(wanted)});
    }
  } catch (error) {
    self.postMessage({error: String(error.message ?? error)});
  }
});
