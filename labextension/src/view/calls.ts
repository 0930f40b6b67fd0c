/** A tool call with its arguments and result, and the question that may hold it up. */
import { CUT_SHORT } from '../format/calls';
import type { Call, CallResult, Question } from '../protocol';
import { Code } from './code/code';
import { badge, button, element, messageOf } from './dom';
import { image } from './prose/embeds';
import type { ViewHost } from './host';

/** Characters that could make an argument look other than it is, to the user who approves it. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\u200b\u202a-\u202e\u2066-\u2069]/gu;

function visible(value: unknown, indent?: number): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value, null, indent);
  return text.replace(INVISIBLE, found => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The result that `tools/toolbox.py` gives a denied call. Saved chats hold no other sign of a denial. */
const NOT_APPROVED = 'The call was not approved, so it did not run.';

function argumentList(call: Call): HTMLElement {
  const list = element('div', 'call-arguments');
  for (const [name, value] of Object.entries(call.arguments)) {
    const code = new Code();
    code.set(visible(value, 2));
    code.highlight(typeof value !== 'string' ? 'json' : name === 'code' ? 'python' : null);
    list.append(element('span', '', visible(name)), code.node);
  }
  return list;
}

function failure(text: string): HTMLElement {
  if (text === CUT_SHORT) {
    return badge('Outcome unknown', 'warning');
  }
  return text === NOT_APPROVED ? badge('Denied', 'plain') : badge('Failed', 'error');
}

export class CallView {
  readonly node = element('div', 'call');
  private readonly details = element('details', '');
  private state = badge('Running', 'plain');

  constructor(
    readonly call: Call,
    private readonly host: ViewHost
  ) {
    const brief = Object.values(call.arguments).map(value => visible(value).slice(0, 200));
    const name = element('span', 'call-name', visible(call.name));
    const summary = element('summary', '', name, element('span', 'call-brief', brief.join(', ')), this.state);
    this.details.append(summary, argumentList(call));
    this.node.append(this.details);
    if (call.result) {
      this.finish(call.result);
    }
  }

  ask(question: HTMLElement): void {
    this.details.open = true;
    this.node.append(question);
    this.setState(badge('Waiting for you', 'warning'));
  }

  answered(): void {
    this.setState(badge('Running', 'plain'));
  }

  finish(result: CallResult): void {
    this.call.result = result;
    this.setState(result.error ? failure(result.text) : badge('Done', 'good'));
    this.details.open = false;
    this.details.append(element('pre', 'call-result', result.text || (result.images.length ? '' : 'No output.')));
    if (result.images.length) {
      const pictures = result.images.map(url => image(url, `Result of ${this.call.name}`, this.host));
      this.node.append(element('div', 'call-images', ...pictures));
    }
  }

  /** The turn is over. */
  abandon(): void {
    if (!this.call.result) {
      this.details.open = false;
      this.setState(badge('No result', 'plain'));
    }
  }

  private setState(state: HTMLElement): void {
    this.state.replaceWith(state);
    this.state = state;
  }
}

/** Without `host.answer` the front end shows its own input box, and the question is only text. */
export function questionView(question: Question, host: ViewHost, answered: () => void): HTMLElement {
  const text = element('span', 'question-text', question.text);
  const node = element('div', 'question', text);
  node.setAttribute('role', 'group');
  node.setAttribute('aria-label', question.text);
  node.tabIndex = -1;
  text.setAttribute('role', 'alert');
  const choose = async (value: string) => {
    try {
      await host.answer?.(question.id, value);
      answered();
    } catch (error) {
      text.textContent = messageOf(error);
    }
  };
  const choices = host.answer ? question.choices : [];
  const buttons = choices.map(({ value, label }) => button(`answer-${value}`, label, null, () => choose(value)));
  buttons[0]?.setAttribute('data-primary', '');
  node.append(element('span', 'question-choices', ...buttons));
  return node;
}
