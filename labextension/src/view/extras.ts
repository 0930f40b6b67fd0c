/** The heavy parts, which each bundle supplies in its own way and the view asks for when it first needs them. */
import type { StreamParser } from '@codemirror/language';

export type Grammar = StreamParser<unknown>;
export type Typesetter = (tex: string, node: HTMLElement, display: boolean) => void;

export const extras: {
  grammar?(language: string): Promise<Grammar> | undefined;
  typesetter?(): Promise<Typesetter>;
} = {};

const loaded = new Map<string, unknown>();

/** Calls `use` with the part, at once if it is already here. If it cannot be had, plain text stays. */
export function withExtra<Part>(name: string, load: () => Promise<Part> | undefined, use: (part: Part) => void): void {
  if (loaded.has(name)) {
    return use(loaded.get(name) as Part);
  }
  load()?.then(
    part => {
      loaded.set(name, part);
      use(part);
    },
    error => console.warn(`chatmd could not load ${name}`, error)
  );
}
