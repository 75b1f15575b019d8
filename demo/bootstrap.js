// Makes a fresh clone ready for `npm start` and `npm test`. It runs before anything is installed, so it is plain JavaScript.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const npm = (...args) => execFileSync(process.execPath, [process.env.npm_execpath, ...args], { stdio: 'inherit' });

// Installing builds too, through the `prepare` script.
if (existsSync('node_modules/.package-lock.json')) npm('run', '--silent', 'build');
else npm('ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error');
