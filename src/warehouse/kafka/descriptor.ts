import { POSTGRES_LEXER, type WarehouseEngine } from '../descriptor.ts';

export const kafkaEngine: WarehouseEngine = {
  name: 'kafka',
  schemes: ['kafka://'],
  lexer: POSTGRES_LEXER,
  naming: undefined,
  listTables: undefined,
  contractServer: ({ host, port = 9092 }) => ({
    type: 'kafka',
    host: `${host.includes(':') ? `[${host}]` : host}:${port}`,
  }),
  open: async (url, options, base) => (await import('./warehouse.ts')).openKafka(url, options, base),
};
