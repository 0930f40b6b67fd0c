/** A description of some DOM, and the smallest change from one to the next: untouched nodes keep the selection. */

export interface Branch {
  tag: string;
  attributes?: Record<string, string>;
  children: Tree[];
}

/** A node that looks after itself. It is made again only when its key changes. */
export interface Island {
  key: string;
  make(): Node;
}

export type Tree = string | Branch | Island;

function create(tree: Tree): Node {
  if (typeof tree === 'string') {
    return document.createTextNode(tree);
  }
  if ('key' in tree) {
    return tree.make();
  }
  const node = document.createElement(tree.tag);
  for (const name in tree.attributes) {
    node.setAttribute(name, tree.attributes[name]);
  }
  for (const child of tree.children) {
    node.appendChild(create(child));
  }
  return node;
}

function retype(node: Text, before: string, after: string): void {
  let same = after.startsWith(before) ? before.length : 0;
  while (same < before.length && before[same] === after[same]) {
    same++;
  }
  node.replaceData(same, before.length - same, after.slice(same));
}

/** Whether `node` could be changed in place. */
function update(node: Node, before: Tree, after: Tree): boolean {
  if (typeof before === 'string' || typeof after === 'string') {
    if (typeof before !== 'string' || typeof after !== 'string') {
      return false;
    }
    retype(node as Text, before, after);
    return true;
  }
  if ('key' in before || 'key' in after) {
    return 'key' in before && 'key' in after && before.key === after.key;
  }
  if (before.tag !== after.tag) {
    return false;
  }
  for (const name in { ...before.attributes, ...after.attributes }) {
    const value = after.attributes?.[name];
    if (value === undefined) {
      (node as Element).removeAttribute(name);
    } else if (value !== before.attributes?.[name]) {
      (node as Element).setAttribute(name, value);
    }
  }
  patch(node, before.children, after.children);
  return true;
}

/** Turns the children of `parent`, which were made from `before`, into `after`. */
export function patch(parent: Node, before: readonly Tree[], after: readonly Tree[]): void {
  after.forEach((tree, index) => {
    if (tree === before[index]) {
      return;
    }
    const node = index < before.length ? parent.childNodes[index] : undefined;
    if (!node) {
      parent.appendChild(create(tree));
    } else if (!update(node, before[index], tree)) {
      node.replaceWith(create(tree));
    }
  });
  for (let extra = before.length - after.length; extra > 0; extra--) {
    parent.lastChild?.remove();
  }
}

const GROUPS_IN_A_SECTION = 6;

/** Waits for the group's layout. Skipped before that, it would have a guessed height, and the page would jump. */
function markPast(group: Element): void {
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.height) {
      observer.disconnect();
      requestAnimationFrame(() => group.classList.add('chatmd-past'));
    }
  });
  observer.observe(group);
}

/**
 * Made if need be. A group with two more after it is marked as past: the style sheet may then skip it off screen.
 * `earlier` is the section before `parent`, which holds that group when `index` is 0 or 1.
 */
function groupAt(parent: Element, index: number, earlier?: Element | null): Element {
  if (index === parent.childElementCount) {
    const past = index >= 2 ? parent.children[index - 2] : earlier?.children[GROUPS_IN_A_SECTION + index - 2];
    if (past) {
      markPast(past);
    }
    parent.appendChild(document.createElement('div')).className = 'chatmd-group';
  }
  return parent.children[index];
}

/** A long run of children, kept in groups of groups so that the browser has few boxes to look at as it grows. */
export class Groups {
  private readonly groups: Tree[][] = [];

  constructor(
    private readonly parent: HTMLElement,
    private readonly size: number
  ) {}

  /** Replaces everything from position `start` on. */
  splice(start: number, trees: readonly Tree[]): void {
    const first = Math.floor(start / this.size);
    const rest = (this.groups[first] ?? []).slice(0, start % this.size).concat(trees);
    let index = first;
    for (let at = 0; at < rest.length; at += this.size, index++) {
      const group = rest.slice(at, at + this.size);
      const section = groupAt(this.parent, Math.floor(index / GROUPS_IN_A_SECTION));
      const node = groupAt(section, index % GROUPS_IN_A_SECTION, section.previousElementSibling);
      patch(node, this.groups[index] ?? [], group);
      this.groups[index] = group;
    }
    while (this.groups.length > index) {
      this.groups.pop();
      const section = this.parent.lastElementChild!;
      (section.childElementCount > 1 ? section.lastElementChild! : section).remove();
    }
  }
}
