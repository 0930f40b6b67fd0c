/** Small builders for the view's own elements. Nothing in the view ever parses a string as HTML. */

const SVG = 'http://www.w3.org/2000/svg';
const ICONS = {
  copy: 'M5.5 5.5h8v8h-8zM2.5 10.5v-8h8',
  insert: 'M8 3v10M3 8h10',
  run: 'M4.5 3v10l8-5z',
  diff: 'M8 2v7M4.5 5.5h7M4.5 13h7',
  check: 'M3 8.5l3.5 3.5L13 4.5',
  undo: 'M5.5 3l-3 3 3 3M2.5 6h7.5a3.5 3.5 0 010 7H7',
  stop: 'M4 4h8v8H4z',
  next: 'M3 8h10M9 4l4 4-4 4',
  spark: 'M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z',
  image: 'M2.5 3h11v10h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3'
};
export type Icon = keyof typeof ICONS;

/** An element with the class `chatmd-NAME`. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  name: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (name) {
    node.className = `chatmd-${name}`;
  }
  node.append(...children);
  return node;
}

function icon(name: Icon): SVGElement {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('viewBox', '0 0 16 16');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(document.createElementNS(SVG, 'path')).setAttribute('d', ICONS[name]);
  return svg;
}

/** A notebook would take Enter from the focused control for a shortcut of its own. */
export function keepOwnKeys(event: KeyboardEvent): void {
  const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
  if (plain && ['Enter', ' '].includes(event.key) && (event.target as Element).matches('button, summary, a')) {
    event.stopPropagation();
  }
}

const DOUBLE_CLICK_MS = 500;
let clickedAt = -Infinity;

/** Takes no click until the time for a double click is over. */
function rest(node: HTMLElement): void {
  const left = clickedAt + DOUBLE_CLICK_MS - performance.now();
  if (left > 0) {
    node.ariaDisabled = 'true';
    setTimeout(() => (node.ariaDisabled = null), left);
  }
}

/** The first click may move the page or open a dialog, so that the second lands on what was never meant. */
function dropSecondClick(page: Document): void {
  const dropping = new AbortController();
  const drop = (event: MouseEvent) => {
    if (event.detail > 1) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === 'mousedown') {
      dropping.abort();
    }
  };
  for (const type of ['mousedown', 'mouseup', 'click', 'dblclick'] as const) {
    page.defaultView?.addEventListener(type, drop, { capture: true, signal: dropping.signal });
  }
}

/**
 * `action` is the name by which a command finds the button.
 *
 * A double click acts once, whichever button its second click lands on. The browser counts that click as the second
 * only if the pointer kept still, so the clicked button also rests, and so does any that appears just after it.
 */
export function button(action: string, text: string, picture: Icon | null, press: () => unknown): HTMLButtonElement {
  const node = element('button', 'button');
  node.type = 'button';
  node.dataset.action = action;
  node.onclick = event => {
    event.preventDefault(); // An image's button may stand inside a link.
    const byPointer = event.detail > 0;
    if (byPointer) {
      if (event.detail > 1 || node.ariaDisabled) {
        return;
      }
      clickedAt = performance.now();
      rest(node);
      dropSecondClick(node.ownerDocument);
    }
    press();
  };
  node.ondblclick = event => event.stopPropagation();
  node.onkeydown = event => {
    if (event.repeat && event.key === 'Enter') {
      event.preventDefault(); // A key that is held down is one press.
    }
    keepOwnKeys(event);
  };
  rest(node);
  label(node, text, picture);
  return node;
}

export function label(node: HTMLElement, text: string, picture: Icon | null): void {
  node.replaceChildren(...(picture ? [icon(picture)] : []), text);
}

/** A message of ours, whose backticks mark code. */
export function withCode(text: string): (Node | string)[] {
  return text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? element('code', '', piece) : piece));
}

export function badge(text: string, tone: 'plain' | 'warning' | 'error' | 'good', title = ''): HTMLElement {
  const node = element('span', 'badge', text);
  node.dataset.tone = tone;
  if (title) {
    node.title = title;
  }
  return node;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const waiting = new WeakMap<Element, () => void>();
let observer: IntersectionObserver | undefined;

/** Puts work off until `node` is near the screen, so that a long notebook pays only for what is looked at. */
export function whenVisible(node: Element, work: () => void): void {
  observer ??= new IntersectionObserver(
    entries => {
      for (const { target } of entries.filter(entry => entry.isIntersecting)) {
        observer?.unobserve(target);
        waiting.get(target)?.();
        waiting.delete(target);
      }
    },
    { rootMargin: '600px', scrollMargin: '600px' } as IntersectionObserverInit
  );
  waiting.set(node, work);
  observer.observe(node);
}
