// Paces the worker, and keeps what it has reported.
import {STEPS} from "./plan.js";

export class Trainer {
  /**
   * The present run, once the engine has looked at it: {plan, image, labels, parameters, look, end, ...curves}.
   * `dice` and `loss` are of the unseen volume, after 0, 1, 2, ... steps. `trainingLoss[i]` is that of step i + 1.
   */
  run = null;
  /** The last run that had other settings. */
  previous = null;
  isPlaying = true;
  stepsPerSecond = 15;

  #worker = new Worker(new URL("worker.js", import.meta.url), {type: "module"});
  #page;
  #nextPlan = null;
  #stepsAsked = 0;
  #isStale = false;
  #lastStepTime = 0;
  #wake = () => {};

  /** `page.wanted(run)` says what the engine should report. `page.onChange()` and `page.onError(text)` tell the page. */
  constructor(page) {
    this.#page = page;
    const failure = new Promise((_, reject) => {
      this.#worker.addEventListener("error", (event) => reject(new Error(event.message || "its files did not load")));
    });
    Promise.race([this.#work(), failure]).catch((error) => page.onError(error.message));
  }

  get step() { return this.run?.trainingLoss.length ?? 0; }
  get hasDiverged() { return this.run !== null && !Number.isFinite(this.run.look.loss); }

  start(plan) {
    this.#nextPlan = plan;
    this.#stepsAsked = 0;
    this.#wake();
  }

  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.#wake();
  }

  stepOnce() {
    this.#stepsAsked += 1;
    this.setPlaying(false);
  }

  /** Has the engine look again, since the page wants to see something else. */
  refresh() {
    this.#isStale = true;
    this.#wake();
  }

  async #work() {
    for (;;) {
      const wait = this.#lastStepTime + 1000 / this.stepsPerSecond - performance.now();
      if (this.#nextPlan) {
        await this.#begin();
      } else if (this.run && (this.#stepsAsked > 0 || (this.isPlaying && wait <= 0))) {
        await this.#train();
      } else if (this.run && this.#isStale) {
        this.run.look = (await this.#look(this.run, false)).look;
      } else {
        await new Promise((resolve) => {
          this.#wake = resolve;
          if (this.run && this.isPlaying) setTimeout(resolve, wait);
        });
        continue;
      }
      this.#page.onChange();
    }
  }

  async #begin() {
    const plan = this.#nextPlan;
    this.#nextPlan = null;
    const run = {plan, ...await this.#ask({plan}), end: STEPS, trainingLoss: []};
    const {look} = await this.#look(run, false);
    if (this.step > 0 && JSON.stringify(plan) !== JSON.stringify(this.run.plan)) this.previous = this.run;
    this.run = {...run, look, dice: [look.dice], loss: [look.loss]};
  }

  async #train() {
    const {run} = this;
    this.#stepsAsked = Math.max(this.#stepsAsked - 1, 0);
    this.#lastStepTime = performance.now();
    if (this.step === run.end) run.end += STEPS;
    const {trainingLoss, look} = await this.#look(run, true);
    run.look = look;
    run.trainingLoss.push(trainingLoss);
    run.dice.push(look.dice);
    run.loss.push(look.loss);
    if ((this.step === run.end || this.hasDiverged) && !this.#nextPlan) this.isPlaying = false;
  }

  #look(run, train) {
    this.#isStale = false;
    return this.#ask({train, wanted: this.#page.wanted(run)});
  }

  #ask(message) {
    return new Promise((resolve, reject) => {
      this.#worker.onmessage = ({data}) => data.error ? reject(new Error(data.error)) : resolve(data);
      this.#worker.postMessage(message);
    });
  }
}
