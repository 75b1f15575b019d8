/** One measured process: a filter's forwarder with 20 rules, or the same forwarder with nothing to decode or judge. */
import { planToRun } from '../../src/checks/run/plan.ts';
import { parseContract } from '../../src/contract/load.ts';
import { Forwarder } from '../../src/features/filter/forwarder.ts';
import { openRules, setsAside } from '../../src/features/filter/rules.ts';
import { filteredIn } from '../../src/features/filter/terms.ts';
import { readAddress } from '../../src/kafka/address.ts';

const CONTRACT = `
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.0.0
status: active
schema:
  - name: orders
    physicalName: TOPIC
    customProperties: [{ property: tripline, value: { filter: true } }]
    properties:
      - { name: id, logicalType: integer, required: true, logicalTypeOptions: { minimum: 0 } }
      - { name: customer, logicalType: string, required: true, logicalTypeOptions: { pattern: '^c-[0-9]+$' } }
      - { name: email, logicalType: string, logicalTypeOptions: { format: email, maxLength: 100 } }
      - { name: status, logicalType: string, required: true, quality: [{ metric: invalidValues, mustBe: 0, arguments: { validValues: [new, paid, sent] } }] }
      - { name: amount, logicalType: number, required: true, logicalTypeOptions: { minimum: 0, maximum: 100000 } }
      - { name: at, logicalType: timestamp, required: true }
      - { name: note, logicalType: string, logicalTypeOptions: { maxLength: 200 } }
`;

const { url, mode, from, to, deadLetters } = JSON.parse(process.argv[2]);
const filter = {
  warehouse: 'bus',
  contract: 'orders',
  from,
  to,
  deadLetters,
  address: readAddress(url, '.'),
  schemas: {},
};
const contract = parseContract(CONTRACT.replace('TOPIC', to), 'orders.yaml');
const filtered = filteredIn(filter, contract, planToRun(contract));
const ruleCount = filtered.checks.filter(
  (check) => check.scope === 'row' && check.kind !== 'decodable' && setsAside(check),
).length;
if (ruleCount !== 20) throw new Error(`The contract has ${ruleCount} rules.`);

const copy = { version: '', judge: async () => new Map(), close: async () => undefined };
const rules = mode === 'filter' ? await openRules(filter, filtered) : copy;
const usage = () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  return { wall: performance.now() / 1000, cpu: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 };
};

// Time counts from the first batch in hand to the last one committed.
const batches = [];
let [judged, start] = [0, undefined];
const counting = {
  ...rules,
  judge(records) {
    start ??= usage();
    batches.push(records.length);
    return rules.judge(records);
  },
};
const orders = {
  edition: '',
  most: filtered.most,
  waits: true,
  expiring: false,
  state: { stops: [] },
  openRules: async () => counting,
};
const fail = (error) => {
  console.error(error);
  process.exit(1);
};
new Forwarder(filter, {
  orders: () => orders,
  now: Date.now,
  stopped: fail,
  failed: fail,
  async succeeded() {
    judged += batches.shift();
    const { wall, cpu, megabytes } = usage();
    process.send({ judged, wall: wall - start.wall, cpu: cpu - start.cpu, megabytes });
  },
});
