/** The line under a reply: who answers and how it is going, then how it ended and what it took. */
import type { ReplyRecord } from '../protocol';
import { badge, button, element } from './dom';
import type { ViewHost } from './host';

const ENDINGS = new Map<unknown, [string, 'plain' | 'warning' | 'error', string]>([
  ['stopped', ['Stopped', 'plain', 'The reply was stopped before its end.']],
  ['incomplete', ['Incomplete', 'warning', 'The stream broke off before the end of the reply.']],
  ['length', ['Cut at the token limit', 'warning', 'The reply reached its token limit.']],
  ['refusal', ['Refused', 'warning', 'The model declined to answer.']],
  ['step_limit', ['Tool step limit reached', 'warning', 'The turn used all the tool steps that it may.']],
  ['error', ['Failed', 'error', 'The request failed.']]
]);
const ORIGINS = new Map<unknown, [string, string]>([
  ['recorded', ['Recorded', 'Played back from a recording. No model was asked now.']],
  ['example', ['Written example', 'Written for this lesson. It is not a model’s reply.']]
]);

function duration(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

function price(dollars: number): string {
  return dollars > 0 && dollars < 0.0001 ? '<$0.0001' : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

function figures({ seconds, input_tokens, output_tokens, cost }: ReplyRecord): string[] {
  const count = (tokens: unknown, way: string) =>
    typeof tokens === 'number' ? [`${String(tokens).replace(/\B(?=(\d{3})+$)/g, ',')} ${way}`] : [];
  const tokens = [...count(input_tokens, 'in'), ...count(output_tokens, 'out')].join(', ');
  return [
    typeof seconds === 'number' ? duration(seconds) : '',
    tokens && `tokens: ${tokens}`,
    typeof cost === 'number' ? price(cost) : ''
  ];
}

function facts(record: ReplyRecord, more: string[] = []): HTMLElement[] {
  const origin = ORIGINS.get(record.origin);
  const model = record.origin !== 'example' && typeof record.model === 'string' ? record.model : '';
  const text = [model, ...more].filter(Boolean).join(' · ');
  return [...(origin ? [badge(origin[0], 'plain', origin[1])] : []), ...(text ? [element('span', 'facts', text)] : [])];
}

export class Footer {
  readonly node = element('div', 'footer');
  private readonly status = element('span', 'status');
  private readonly progress = element('progress', '');
  private readonly who = element('span', 'who');

  constructor(private readonly host: ViewHost) {
    this.node.setAttribute('role', 'status');
    this.progress.hidden = true;
  }

  run(record: ReplyRecord): void {
    this.who.replaceChildren(...facts(record));
    if (this.who.parentNode) {
      return;
    }
    const stop = button('stop', 'Stop', 'stop', () => this.host.stop?.());
    // The button moves as text comes, so a press counts even if it is gone by the release.
    stop.onpointerdown = event => event.button === 0 && this.host.stop?.();
    stop.onclick = event => event.detail === 0 && this.host.stop?.();
    const pulse = element('span', 'pulse');
    this.node.replaceChildren(...(this.host.stop ? [stop] : []), pulse, this.who, this.status, this.progress);
  }

  setStatus(text: string, progress?: number | null): void {
    if (text || this.status.firstChild) {
      this.status.textContent = text;
      this.progress.hidden = typeof progress !== 'number';
      this.progress.value = progress ?? 0;
      this.progress.setAttribute('aria-label', text);
    }
  }

  end(record: ReplyRecord): void {
    const ending = ENDINGS.get(record.stop);
    const resumable = this.host.continue && ['stopped', 'incomplete', 'length'].includes(record.stop ?? '');
    this.node.replaceChildren(
      ...(ending ? [badge(...ending)] : []),
      ...(resumable ? [button('continue', 'Continue', 'next', () => this.host.continue?.())] : []),
      ...facts(record, figures(record))
    );
  }
}
