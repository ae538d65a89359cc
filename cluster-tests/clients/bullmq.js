// node scenarios.js PORT plain|cluster SCENARIO: runs BullMQ, unchanged, and prints what it saw as JSON.
import { FlowProducer, Queue, Worker } from "bullmq";
import { Cluster, Redis } from "ioredis";

const [port, client, scenario] = process.argv.slice(2);
const address = { host: "127.0.0.1", port: Number(port) };
const connection =
  client === "cluster" ? new Cluster([address]) : new Redis({ ...address, maxRetriesPerRequest: null });
const options = { connection, prefix: "{shop}" };
const queue = new Queue("orders", options);

// Resolves, once `count` jobs have completed or failed for good, to those jobs in that order.
async function work(count, processor, settings = {}) {
  const worker = new Worker("orders", processor, { ...options, ...settings });
  const ids = [];
  await new Promise((resolve, reject) => {
    const finish = (job) => job.finishedOn && ids.push(job.id) === count && resolve();
    worker.on("completed", finish).on("failed", finish).on("error", reject);
  });
  await worker.close();
  return Promise.all(ids.map((id) => queue.getJob(id)));
}

const names = (jobs) => jobs.map((job) => job.name);
const counts = (...states) => queue.getJobCounts(...states);

const scenarios = {
  async concurrent() {
    await queue.addBulk(Array.from({ length: 200 }, (_, n) => ({ name: "double", data: { n } })));
    const jobs = await work(200, async (job) => 2 * job.data.n, { concurrency: 8 });
    return { results: jobs.map((job) => job.returnvalue).sort((a, b) => a - b), ...(await counts("completed", "wait")) };
  },

  async delayed() {
    const held = await queue.add("promoted", {}, { delay: 3_600_000 });
    await queue.add("not yet", {}, { delay: 3_600_000 });
    await queue.add("soon", {}, { delay: 200 });
    const [soon] = await work(1, async () => {});
    await held.promote();
    const order = names([soon, ...(await work(1, async () => {}))]);
    return { order, waited: soon.processedOn >= soon.timestamp + 200, ...(await counts("delayed")) };
  },

  async prioritised() {
    const jobs = { last: 2_097_151, "tie 1": 7, first: 1, "tie 2": 7, raised: 1000 };
    for (const [name, priority] of Object.entries(jobs)) await queue.add(name, {}, { priority, jobId: name });
    await (await queue.getJob("raised")).changePriority({ priority: 2 });
    return names(await work(5, async () => {}));
  },

  async retried() {
    await queue.add("recovers", { failures: 2 }, { attempts: 5, backoff: { type: "exponential", delay: 10 } });
    await queue.add("gives up", { failures: 9 }, { attempts: 2 });
    const jobs = await work(2, async (job) => {
      if (job.attemptsMade < job.data.failures) throw new Error(`attempt ${job.attemptsMade + 1}`);
    });
    const outcome = async (job) => [job.name, [await job.getState(), job.attemptsMade, job.failedReason]];
    return Object.fromEntries(await Promise.all(jobs.map(outcome)));
  },

  async rate_limited() {
    await queue.addBulk(["a", "b", "c", "d", "e"].map((name) => ({ name })));
    const limiter = { max: 2, duration: 3_600_000 };
    const first = names(await work(2, async () => {}, { limiter, maximumRateLimitDelay: 50 }));
    const held = { limited: (await queue.getRateLimitTtl(limiter.max)) > 0, ...(await counts("wait")) };
    await queue.removeRateLimitKey();
    return { first, held, rest: names(await work(3, async () => {}, { limiter: { max: 1, duration: 50 } })) };
  },

  async flow() {
    const producer = new FlowProducer(options);
    const part = (n) => ({ name: "part", queueName: "orders", data: { n } });
    await producer.add({ name: "sum", queueName: "orders", children: [part(20), part(22.5)] });
    const sum = async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b);
    const jobs = await work(3, (job) => (job.name === "sum" ? sum(job) : job.data.n));
    await producer.close();
    return jobs.map((job) => job.returnvalue);
  },
};

console.log(JSON.stringify(await scenarios[scenario]()));
await queue.close();
connection.disconnect();
