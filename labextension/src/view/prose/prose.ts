/** One step's text on the page: Markdown, with a card for each fence. */
import type { BlockInfo, Op } from '../../protocol';
import { Card } from '../code/card';
import { element, whenVisible } from '../dom';
import { formula, image } from './embeds';
import { GrowingText } from './growing';
import type { ViewHost } from '../host';
import { readInfo } from '../code/info';
import { isPlainlyCode } from '../code/plain';
import type { Fence } from './markdown';
import { Groups, type Tree } from './tree';

/** The last two groups are painted for each frame, and one block can be a whole piece of a long list or table. */
const BLOCKS_IN_A_GROUP = 6;

export type TextOp = Extract<Op, { op: 'text' | 'open' | 'code' | 'close' }>;

export class Prose {
  readonly node = element('div', 'prose');
  /** The kernel's reading of the fences. */
  blocks: BlockInfo[] = [];
  private readonly groups = new Groups(this.node, BLOCKS_IN_A_GROUP);
  private readonly cards: Card[] = [];
  private readonly source: GrowingText;
  /** The fence that is open. Its code goes straight to its card, with no Markdown read. */
  private open: { index: number; code: string; unshown: string } | null = null;
  private stale = false;
  private streaming = true;
  private stored = false;
  private asked = false;

  constructor(private readonly host: ViewHost) {
    this.source = new GrowingText({
      fence: (fence, index) => this.card(fence, index),
      maths: (tex, display) => ({ key: `maths ${display} ${tex}`, make: () => formula(tex, display) }),
      image: (url, words) => ({ key: `image ${url} ${words}`, make: () => image(url, words, host) })
    });
  }

  get text(): string {
    return this.source.text;
  }

  feed(op: TextOp): void {
    if (!this.text) {
      this.node.classList.add('chatmd-streamed');
    }
    this.source.append(op.op === 'code' ? (op.s ?? op.c) : op.s);
    if (op.op === 'code' && this.open) {
      const code = op.c.replace(/\r/g, '');
      this.open.code += code;
      this.open.unshown += code;
      this.stale ||= !this.cards[this.open.index];
      return;
    }
    if (op.op === 'open' || op.op === 'close') {
      this.blocks[op.block.index] = op.block;
      this.open = op.op === 'open' ? { index: op.block.index, code: '', unshown: '' } : null;
    }
    this.stale = true;
  }

  show(text: string, blocks: BlockInfo[] = []): void {
    this.stored = true;
    this.blocks = [...blocks];
    this.source.append(text);
    this.finish();
  }

  finish(): void {
    if (this.streaming) {
      [this.streaming, this.open, this.stale] = [false, null, true];
      this.draw();
    }
  }

  /** Shows a finished text that is code with no fence as one card, since Markdown would eat its indents and stars. */
  showIfCode(): void {
    if (!this.cards.length && isPlainlyCode(this.text)) {
      this.asked = true;
      const content = `${this.text.replace(/^\s*\n/, '').trimEnd()}\n`;
      this.groups.splice(0, [this.card({ info: 'python', content, closed: true }, 0)]);
    }
  }

  draw(): void {
    if (this.stale) {
      const { start, trees } = this.source.read(this.streaming, this.open !== null);
      if (!this.streaming && this.source.parted) {
        // The pieces are joined, so the sizes that the groups had say nothing about them now.
        this.node.classList.remove('chatmd-streamed');
      }
      this.groups.splice(start, trees);
    } else if (this.open?.unshown) {
      this.cards[this.open.index].code.append(this.open.unshown);
    }
    this.stale = false;
    if (this.open) {
      this.open.unshown = '';
    }
  }

  private card(fence: Fence, index: number): Tree {
    const card = (this.cards[index] ??= this.newCard(index));
    const open = this.open?.index === index ? this.open : null;
    const info = this.blocks[index];
    card.describe(info ?? readInfo(fence, index), info ? open !== null : this.streaming && !fence.closed);
    card.code.set(open ? open.code : fence.content);
    return { key: `card ${index}`, make: () => card.node };
  }

  private newCard(index: number): Card {
    const card = new Card(this.host, () => this.text);
    if (this.stored) {
      whenVisible(card.node, () => {
        card.light();
        if (!this.blocks[index]) {
          void this.askKernel();
        }
      });
    } else {
      card.light();
    }
    return card;
  }

  /** Kinds and guessed paths are the kernel's to tell. Without one, the cards keep what the info strings say. */
  private async askKernel(): Promise<void> {
    if (this.asked) {
      return;
    }
    this.asked = true;
    const blocks = await this.host.call?.('blocks.describe', { text: this.text }).catch(() => null);
    if (Array.isArray(blocks) && blocks.length === this.cards.length) {
      this.blocks = blocks;
      this.blocks.forEach((info, index) => this.cards[index].describe(info, false));
    }
  }
}
