// Usage: node libraries.js PORT ioredis|node-redis plain|cluster
// Runs a pipeline, a WATCH retry loop, a script and a function, and prints what each gave.
import { createClient, createCluster, WatchError } from "@redis/client";
import Redis from "ioredis";

const [port, library, kind] = [Number(process.argv[2]), ...process.argv.slice(3)];
const host = "127.0.0.1";
const tags = ["a", "b", "c"];
const numbers = [...Array(20).keys()];
const script = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
const functions = `#!lua name=shop\nredis.register_function('add', function(KEYS, ARGV) ${script} end)`;

// Each driver's `double` lets `interfere` run between its read and its EXEC, and says whether it committed.
const drivers = {
  async ioredis() {
    const client = kind === "cluster" ? new Redis.Cluster([{ host, port }]) : new Redis(port, host);
    client.defineCommand("add", { numberOfKeys: 1, lua: script });
    return {
      set: (key, value) => client.set(key, value),
      get: (key) => client.get(key),
      async pipeline(key) {
        const replies = await client.pipeline(numbers.map(() => ["incr", key])).exec();
        return replies.at(-1)[1];
      },
      async double(key, interfere) {
        await client.watch(key);
        const value = await client.get(key);
        await interfere();
        return (await client.multi().set(key, 2 * value).exec()) !== null;
      },
      script: (key) => client.add(key, 5),
      load: () => client.function("LOAD", "REPLACE", functions),
      call: (key) => client.fcall("add", 1, key, 7),
      close: () => client.quit(),
    };
  },

  async "node-redis"() {
    const options = { socket: { host, port } };
    const client = kind === "cluster" ? createCluster({ rootNodes: [options] }) : createClient(options);
    await client.connect();
    return {
      set: (key, value) => client.set(key, value),
      get: (key) => client.get(key),
      pipeline: async (key) => (await Promise.all(numbers.map(() => client.incr(key)))).at(-1),
      async double(key, interfere) {
        const node = kind === "cluster" ? await client.getNodeClientForKey(key) : client;
        await node.watch(key);
        const value = await node.get(key);
        await interfere();
        return node.multi().set(key, 2 * value).exec().then(() => true, (error) => {
          if (error instanceof WatchError) return false;
          throw error;
        });
      },
      script: (key) => client.eval(script, { keys: [key], arguments: ["5"] }),
      load: () => client.functionLoad(functions, { REPLACE: true }),
      call: (key) => client.fCall("add", { keys: [key], arguments: ["7"] }),
      close: () => client.close(),
    };
  },
};

const [client, rival] = [await drivers[library](), await drivers[library]()];
const results = [];
await client.load();
for (const tag of tags) {
  const key = `{${tag}}:${library}:${kind}`;
  const pipelined = await client.pipeline(key);
  let attempts = 1;
  while (!(await client.double(key, () => attempts === 1 && rival.set(key, 100)))) attempts++;
  results.push([pipelined, attempts, Number(await client.get(key)), await client.script(key), await client.call(key)]);
}
console.log(JSON.stringify(results));
await Promise.all([client.close(), rival.close()]);
