import assert from 'node:assert/strict';
import { test } from 'node:test';

import fixture from '../../tests/fixtures/format-cases.json';
import sectioned from '../../tests/fixtures/section-cases.json';
import {
  decode,
  encode,
  escape,
  fromBase64,
  join,
  newlineOf,
  split,
  toBase64,
  unescape,
  writeBlock
} from '../src/format';
import { readResult, stepsOf } from '../src/format/calls';
import { modelOf, withModel } from '../src/format/preamble';

for (const example of fixture.cases) {
  test(`reads ${example.name}`, () => {
    const chat = split(example.text);
    assert.equal(chat.preamble, example.preamble);
    assert.equal(newlineOf(example.text), example.newline);
    assert.deepEqual(
      chat.blocks.map(({ role, text, thinking, record }) => ({ role, text, thinking, record })),
      example.blocks
    );
    assert.equal(join(chat), example.text);
  });
}

for (const example of sectioned) {
  test(`reads the steps of ${example.name}`, () => {
    for (const text of [example.lines.join('\n'), example.lines.join('\r\n')]) {
      const [reply, ...others] = split(text).blocks;
      const results = others.map(block => readResult(block.text, false));
      const steps = stepsOf(reply, results).map(step => ({
        ...step,
        calls: step.calls.map(call => [call.name, call.arguments, call.result?.text ?? null])
      }));
      assert.deepEqual(steps, example.steps);
      assert.equal(join(split(text)), text);
      for (const block of [reply, { ...reply, thinking: '' }, ...others]) {
        const [written] = split(writeBlock(block, '\n')).blocks;
        assert.deepEqual(written, { ...block, source: written.source });
      }
    }
  });
}

test('escapes what would read as a marker or a reserved line', () => {
  for (const { text, escaped } of fixture.escapes) {
    assert.equal(escape(text), escaped);
    assert.equal(unescape(escaped), text);
  }
});

test('an edited block reads back as edited, with all else that it held', () => {
  const text = 'one\n# %% user\n\\<!-- chatmd {} -->\n\nlast';
  for (const block of fixture.cases.flatMap(example => split(example.text).blocks)) {
    const { blocks } = split(writeBlock({ ...block, text }, '\r\n', block));
    assert.deepEqual(blocks, [{ ...block, text, source: blocks[0].source }]);
  }
});

test('an edit keeps the spelling of the marker and the blank lines around the body', () => {
  const [block] = split('#%% User \r\n\r\nold\r\n\r\n\r\n').blocks;
  assert.equal(writeBlock({ ...block, text: 'a\nb' }, '\r\n', block), '#%% User \r\n\r\na\r\nb\r\n\r\n\r\n');
});

test('bytes come back the same in each encoding', () => {
  const text = '\ufeff# %% user\r\nGrüße 🙂\n';
  for (const bytes of [Buffer.from(text), Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16()]) {
    const read = decode(fromBase64(bytes.toString('base64')));
    assert.equal(read.text, text);
    assert.equal(toBase64(encode(read.text, read.encoding)), bytes.toString('base64'));
  }
});

test('Windows-1252 is read, and other bytes are refused', () => {
  const read = decode(Buffer.from('M\xfcller;\x84Gru\xdf\x93', 'latin1'));
  assert.deepEqual(read, { text: 'Müller;„Gruß“', encoding: 'utf-8' });
  for (const bytes of ['# %% user\n\x81', '#\0 \0%\0', '\xff\xfe#\0 ', '\xef\xbb\xbfcaf\xe9']) {
    assert.throws(() => decode(Buffer.from(bytes, 'latin1')), /Save it as UTF-8/);
  }
});

test('choosing a model changes only the lines that choose one', () => {
  const preamble = '---\nmodel=front\n---\n# Title\n```\nmodel=example\n```\nselectedConfig="work" # mine\nmaxTokens=9';
  assert.equal(modelOf(preamble), 'work');
  assert.equal(withModel(preamble, 'a:b'), preamble.replace('selectedConfig="work" # mine', 'model="a:b"'));
  assert.equal(withModel(preamble, ''), preamble.replace('selectedConfig="work" # mine\n', ''));
  assert.equal(withModel('# Title', 'x'), '# Title\n\nmodel="x"');
});
