import { writeFileSync } from 'node:fs';
import { dashboardFiles } from './files.ts';

for (const [name, text] of dashboardFiles()) writeFileSync(new URL(`../${name}`, import.meta.url), text);
