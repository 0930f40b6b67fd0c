import assert from 'node:assert/strict';
import { test } from 'node:test';
import footers from '../../tests/fixtures/footer-cases.json';
import inserts from '../../tests/fixtures/insert-cases.json';
import maths from '../../tests/fixtures/maths-cases.json';
import prose from '../../tests/fixtures/prose-cases.json';
import typed from '../../tests/fixtures/typed-cases.json';
import type { ReplyRecord } from '../src/protocol';
import { factsOf } from '../src/view/facts';
import { readMarkdown } from '../src/view/prose/markdown';
import { GrowingText, type NumberedEmbeds } from '../src/view/prose/growing';
import { typedMarkdown } from '../src/view/typed';
import { cellSource, readInfo } from '../src/view/code/info';
import type { Branch, Tree } from '../src/view/prose/tree';

const island = (key: string): Tree => ({ key, make: () => assert.fail('No DOM is needed.') });
const EMBEDS: NumberedEmbeds = {
  fence: ({ info, content, closed }, index) => island(`fence ${index} ${info} ${closed} ${content}`),
  maths: (tex, display) => island(`${display ? 'display' : 'maths'} ${tex}`),
  image: url => island(`image ${url}`)
};

function markup(tree: Tree): string {
  if (typeof tree === 'string' || 'key' in tree) {
    return typeof tree === 'string' ? tree.replaceAll('<', '&lt;') : `{${tree.key}}`;
  }
  const attributes = Object.entries(tree.attributes ?? {}).map(([name, value]) => ` ${name}=${value}`);
  return `<${tree.tag}${attributes.join('')}>${tree.children.map(markup).join('')}</>`;
}

/** What the page shows after each token, and last when the text has ended. */
function shown(tokens: string[], embeds = EMBEDS): string[] {
  const text = new GrowingText(embeds);
  const page: string[] = [];
  return [...tokens, null].map(token => {
    text.append(token ?? '');
    const { start, trees } = text.read(token !== null);
    page.splice(start, Infinity, ...trees.map(markup));
    return page.join('');
  });
}

function stored(source: string): string {
  const text = new GrowingText(EMBEDS);
  text.append(source);
  return text.read(false).trees.map(markup).join('');
}

const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, i) => line(i)).join('');
const PIECES = [
  ...[
    '\n',
    '\n',
    '\n\n',
    '\n\n',
    '\r\n',
    'word ',
    '**bold** ',
    '*',
    '`x` ',
    '# ',
    '- ',
    '1. ',
    '> ',
    '  ',
    '    ',
    '---',
    '==='
  ],
  ...[
    '```',
    '```py\n',
    '~~~',
    '| a | b |\n',
    '|-|-|\n',
    '$x$ ',
    '$$',
    '\\[',
    '\\]',
    '[ref] ',
    '\n[ref]: http://a.test\n'
  ],
  ...['<details>', '</details>', '<div>', '</div>', '<b>', '<!--', '-->', '![i](a.png)', '- [x] '],
  lines(20, i => `${i + 3}. item\n`),
  lines(20, i => `- item ${i}\n\n  \`\`\`\n  code\n  \`\`\`\n`),
  `| h |\n|:-:|\n${lines(20, i => `| ${i} |\n`)}`
];

test('however a text is cut into tokens, it ends up as it is shown from storage', () => {
  let seed = 1;
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  for (let round = 0; round < Number(process.env.ROUNDS ?? 400); round++) {
    const source = lines(5 + below(40), () => PIECES[below(PIECES.length)]);
    const tokens = source.match(new RegExp(`[^]{1,${1 + below(24)}}`, 'g')) ?? [];
    assert.equal(shown(tokens).pop(), stored(source), JSON.stringify(source));
  }
});

test('a token reads only the end of a long text, list or table again', () => {
  for (const [head, line] of [
    ['', '$x$\n\n'],
    ['', '- $x$\n'],
    ['| a |\n|-|\n', '| $x$ |\n']
  ]) {
    let read = 0;
    shown([head, ...Array(400).fill(line)], { ...EMBEDS, maths: () => island(String(read++ && '')) });
    assert.ok(read < 400 * 24, `${read} formulas were read for ${JSON.stringify(line)}`);
  }
});

test('half-written markup never shows', () => {
  const source =
    'A **bold `code`** and *it* [link](http://a.test/b) \\(y\\) $x^2$\n- one\n- two\n\n| a | b |\n|--|--|\n| 1 | 2 |';
  for (const page of shown([...source])) {
    assert.doesNotMatch(page.replace(/<[^>]*>|\{[^}]*\}/g, ''), /[*`|$\\-]|http/);
    assert.doesNotMatch(page, /<h2/);
  }
});

for (const { text, formulas } of maths) {
  test(`tells maths from money in ${JSON.stringify(text)}`, () => {
    const found: string[] = [];
    const record = (tex: string, display: boolean) => {
      const mark = display ? '$$' : '$';
      found.push(mark + tex.trim() + mark);
      return '';
    };
    readMarkdown(text, { fence: () => '', image: () => '', maths: record }, false);
    assert.deepEqual(found, formulas);
  });
}

function textOf(tree: Tree): string {
  if (typeof tree === 'string' || 'key' in tree) {
    return typeof tree === 'string' ? tree : tree.key.replace(/^maths (.*)/, '$$$1$$');
  }
  return tree.children.map(textOf).join('');
}

function find(trees: Tree[], tags: string[]): Branch[] {
  const branches = trees.filter(tree => typeof tree === 'object' && 'tag' in tree);
  return branches.flatMap(branch => [...(tags.includes(branch.tag) ? [branch] : []), ...find(branch.children, tags)]);
}

for (const { text, tags, shown } of prose) {
  test(`shows ${JSON.stringify(text)}`, () => {
    const { trees } = readMarkdown(text, { ...EMBEDS, fence: () => '' }, false);
    assert.deepEqual(find(trees, tags.split(', ')).map(textOf), shown);
  });
}

/** The page while the text still streams. */
function streamed(source: string): Tree[] {
  const text = new GrowingText(EMBEDS);
  const page: Tree[] = [];
  for (const token of source.match(/[^]{1,7}/g)!) {
    text.append(token);
    const { start, trees } = text.read(true);
    page.splice(start, Infinity, ...trees);
  }
  return page;
}

const LONG = {
  list: lines(300, i => `- **item ${i} is** here\n`),
  'nested list': `1. a\n   - b\n${lines(300, i => `     - **item ${i} is** here\n`)}`,
  table: `| a |\n|-|\n${lines(300, i => `| **item ${i} is** here |\n`)}`,
  quotation: lines(300, i => `> **item ${i} is** here\n>\n`),
  paragraph: lines(300, i => `A word. **item ${i} is** here and `),
  'paragraph of lines': lines(300, i => `A line, **item ${i} is** here\n`),
  'Chinese paragraph': lines(300, i => `这是一个很长的句子**item ${i} is**，没有空格。`)
};

for (const [name, source] of Object.entries(LONG)) {
  test(`a long ${name} streams in short pieces that lose nothing, and ends as one`, () => {
    const page = streamed(source);
    assert.deepEqual(
      find(page, ['strong']).map(textOf),
      Array.from({ length: 300 }, (_, i) => `item ${i} is`)
    );
    assert.ok(page.every(piece => textOf(piece).length < 2100));
    assert.equal(shown(source.match(/[^]{1,50}/g)!).pop(), stored(source));
  });
}

test('the pieces of a numbered list count on', () => {
  for (const nested of ['', '   - a\n   - b\n   - c\n   - d\n']) {
    const last = find(streamed(lines(100, () => `1. item\n${nested}`)), ['ol']).pop()!;
    assert.equal(Number(last.attributes?.start) + last.children.length - 1, 100);
  }
});

for (const { record, ...expected } of footers) {
  test(`the footer of ${JSON.stringify(record)}`, () => {
    const { model, origin, ending, figures } = factsOf(record as ReplyRecord);
    assert.deepEqual({ model, origin: origin?.[0] ?? '', ending: ending?.[0] ?? '', figures }, expected);
  });
}

test('HTML keeps a few tags and no attributes, and the rest stays readable', () => {
  assert.equal(stored('H<sub onclick="x()">2</sub>O, List<String>'), '<p>H<sub>2</>O, List&lt;String></>');
  assert.equal(stored('<script>x()</script>'), '<p class=chatmd-literal>&lt;script>x()&lt;/script></>');
  for (const url of [
    'javascript:x()',
    ' JaVaScRiPt:x()',
    'java\nscript:x()',
    'data:text/html,x',
    '//a.test',
    '\\\\a.test'
  ]) {
    assert.equal(stored(`a <a href="${url}">b</a>`), '<p>a <a>b</></>');
  }
  assert.equal(stored('my_var_name, df[0] and main.py'), '<p>my_var_name, df[0] and main.py</>');
});

test('with no kernel, a card reads language and path from its info string', () => {
  const read = (info: string) => {
    const { language, name, path } = readInfo({ info, content: '', closed: true }, 0);
    return [language, name, path];
  };
  assert.deepEqual(read('py:"my dir/a.py"'), ['python', 'Python', 'my dir/a.py']);
  assert.deepEqual(read('c#:C:\\src\\a.cs'), ['csharp', 'C#', 'C:\\src\\a.cs']);
  assert.deepEqual(read('title="a.ts"'), ['typescript', 'TypeScript', 'a.ts']);
  assert.deepEqual(read('zig'), ['zig', 'zig', null]);
  assert.deepEqual(read(''), [null, 'Text', null]);
});

test('code becomes the same cell as in the kernel', () => {
  inserts.forEach(({ code, language, cell }) => assert.equal(cellSource(code, language), cell));
});

test('a typed answer shows as Python shows it', () => {
  for (const one of typed) {
    assert.equal(typedMarkdown(one.text) ?? null, one.shown);
  }
});
