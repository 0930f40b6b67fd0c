import assert from 'node:assert/strict';
import { test } from 'node:test';

import { type ISharedCell, YNotebook } from '@jupyter/ydoc';

import { stepsOf } from '../src/format/calls';
import { readSource } from '../src/format/python';
import { merge } from '../src/notebook/file/merge';
import { cellOfUnit, unitsOf } from '../src/notebook/file/units';

const source = (text: string) => `# %% user\n${text}\n`;
const units = (texts: string[]) => unitsOf(texts.map(source).join('')).units;

function seeded(seed: number): (below: number) => number {
  return below => (seed = (seed * 48271) % 0x7fffffff) % below;
}

test('whatever both sides edit, add and delete, every text that either wrote is there once, in its order', context => {
  context.mock.method(console, 'warn', () => undefined); // Yjs warns of how ydoc itself builds each cell.
  for (let seed = 1; seed <= 150; seed++) {
    const random = seeded(seed * 7919);
    const start = Array.from({ length: 1 + random(6) }, (_, at) => `base ${at}`);
    const notebook = YNotebook.create();
    context.after(() => notebook.dispose());
    notebook.insertCells(0, units(start).map(cellOfUnit));
    const texts = () => notebook.cells.map(cell => cell.getSource());
    const pieces = () => notebook.cells.map(cell => ({ id: cell.id, source: source(cell.getSource()) }));
    const base = pieces();
    const theirs = [...start];
    for (let step = random(4); step > 0; step--) {
      theirs.splice(random(theirs.length + 1), random(2), ...(random(3) ? [`theirs ${step}`] : []));
    }
    const ourSteps = random(4);
    for (let step = ourSteps; step > 0; step--) {
      const [at, kind] = [random(notebook.cells.length + 1), random(3)];
      if (kind === 0 || at === notebook.cells.length) {
        notebook.insertCell(at, cellOfUnit(units([`ours ${step}`])[0]));
      } else if (kind === 1) {
        (notebook.cells[at] as ISharedCell).setSource(`ours ${step}`);
      } else {
        notebook.deleteCell(at);
      }
    }
    const ours = texts();

    notebook.transact(() => merge(notebook, base, pieces(), units(theirs)));

    const only = (side: string, all: string[]) => all.filter(text => text.startsWith(side));
    assert.deepEqual(only('ours', texts()), only('ours', ours), `seed ${seed}`);
    assert.deepEqual(only('theirs', texts()), only('theirs', theirs), `seed ${seed}`);
    const keptByBoth = only('base', ours).filter(text => theirs.includes(text));
    assert.deepEqual(only('base', texts()), keptByBoth, `seed ${seed}`);
    if (!ourSteps) {
      assert.deepEqual(texts(), theirs, `seed ${seed}`);
    }
  }
});

test('a python block that is not one fence is its own source', () => {
  assert.equal(readSource('````python\na = """\n```\n"""\n````'), 'a = """\n```\n"""');
  assert.equal(readSource('x = 1\n```\ny\n```'), 'x = 1\n```\ny\n```');
});

test('a call is shown as a call only where the record lists it or a result follows', () => {
  const call =
    '<tool_call>\n<tool_name>f</tool_name>\n<param name="a"><![CDATA[</param></tool_call>]]></param>\n</tool_call>';
  const block = { role: 'assistant' as const, text: `Look.\`\`\`\n${call}\n\`\`\``, thinking: '', record: {} };
  const calls = [{ id: '0', name: 'f', arguments: { a: '</param></tool_call>' }, result: undefined }];
  assert.deepEqual(stepsOf(block, [undefined]), [{ thinking: '', text: 'Look.', calls }]);
  assert.deepEqual(stepsOf(block, []), [{ thinking: '', text: block.text, calls: [] }]);
  assert.deepEqual(stepsOf({ ...block, record: { model: 'm' } }, [undefined])[0].calls, []);
});
