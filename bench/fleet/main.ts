import { parseArgs } from 'node:util';
import { measureHistory } from './history.ts';
import { measureQueue, measureScale } from './scale.ts';
import { measureSearch } from './search.ts';
import { measureSize } from './size.ts';

const { values } = parseArgs({
  options: {
    contracts: { type: 'string', default: '10000' },
    seconds: { type: 'string', default: '60' },
    // With this, it measures the API over that many stored results instead.
    results: { type: 'string' },
    // With this, it measures only the store's size.
    size: { type: 'boolean' },
    // With this, it measures what the console's list costs.
    search: { type: 'boolean' },
  },
});

if (values.size) {
  console.table(await measureSize());
} else if (values.search) {
  console.table(await measureSearch(Number(values.contracts)));
} else if (values.results === undefined) {
  console.log(`The queue alone: ${Math.round(await measureQueue())} empty jobs a second.`);
  const table: Record<string, Record<string, number>> = {};
  const cores: number[] = [];
  for (const contracts of [Number(values.contracts) / 10, Number(values.contracts)]) {
    console.error(`Measuring ${contracts} contracts...`);
    const figures = await measureScale(contracts, Number(values.seconds));
    for (const [name, value] of Object.entries(figures))
      table[name] = { ...table[name], [`${contracts} contracts`]: Number(value.toPrecision(3)) };
    cores.push((figures["workers' cores"] ?? NaN) + (figures["PostgreSQL's cores"] ?? NaN));
  }
  console.table(table);
  console.log(`Ten times the contracts took ${((cores[1] ?? NaN) / (cores[0] ?? NaN)).toFixed(1)} times the CPU.`);
  console.table(await measureSize());
} else {
  console.table(await measureHistory(Number(values.results)));
}
