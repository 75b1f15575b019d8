import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/trino-setup.ts'],
    // Limits against a hang, not measures of speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
    maxWorkers: 2,
    // A zone far from UTC, so that code which leans on the machine's zone fails.
    env: { TZ: 'Pacific/Auckland' },
  },
});
