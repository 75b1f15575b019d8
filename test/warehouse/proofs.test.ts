import { expect, it, onTestFinished } from 'vitest';
import { proveDialect } from '../../src/features/doctor/proofs.ts';
import { onEveryWarehouse } from '../checks/support.ts';

onEveryWarehouse("doctor's trials of the checks' SQL", (engine) => {
  async function open() {
    const warehouse = (await engine.tables('CREATE TABLE t AS SELECT 1 AS id')).open({ timeout: 60_000 });
    onTestFinished(() => warehouse.close());
    return warehouse;
  }

  it('all give the right answer', async () => {
    expect(await proveDialect(await open())).toEqual([
      { level: 'ok', message: expect.stringMatching(/^All [7-9]\d trials/) },
    ]);
  });

  it('name an expression that gives another answer, and one that the engine refuses', async () => {
    const warehouse = await open();
    const dialect = { ...warehouse.dialect, shorterThan: () => '1 = 0', isNaN: () => 'no_such_function(1)' };
    const findings = await proveDialect({ dialect, open: () => warehouse.open() });
    expect(findings).toEqual([
      {
        level: 'error',
        message: expect.stringMatching(/checks of text.*should give "true", but gives "false"\.\nSELECT/),
      },
      { level: 'error', message: expect.stringMatching(/checks of bounds.*but fails: [^]*SELECT .*no_such_function/) },
    ]);
  });
});
