// Bundles each *.test.ts, since Node 20 reads no TypeScript, and runs them with Node's own test runner.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { buildSync } from 'esbuild';

const names = readdirSync('test').filter(name => name.endsWith('.test.ts'));
buildSync({
  entryPoints: names.map(name => `test/${name}`),
  outdir: 'lib/test',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node'
});
const bundles = names.map(name => `lib/test/${name.replace(/\.ts$/, '.cjs')}`);
process.exit(spawnSync(process.execPath, ['--test', ...bundles], { stdio: 'inherit' }).status ?? 1);
