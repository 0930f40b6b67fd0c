/** Which lines of a .chat.md file have a meaning, and how content that looks like one is escaped. */

export type Role = 'system' | 'user' | 'assistant' | 'tool_execute' | 'python' | 'python_output' | 'note' | 'settings';

export const RESERVED = '<!-- chatmd';
export const THINKING_START = '<!-- chatmd thinking -->';
export const THINKING_END = '<!-- chatmd /thinking -->';

const MARKERS = [
  /^#[ \t]*%%[ \t]*(user|assistant)[ \t]*$/i,
  /^# %% (system|tool_execute|settings)[ \t]*$/i,
  /^# %% (python|python_output|note)[ \t]*$/
];

/** The role that a line, given without its line end, opens; null if it is no marker. */
export function markerRole(line: string): Role | null {
  for (const marker of line.startsWith('#') ? MARKERS : []) {
    const role = marker.exec(line)?.[1];
    if (role) {
      return role.toLowerCase() as Role;
    }
  }
  return null;
}

export function marker(role: Role): string {
  return `# %% ${role}`;
}

/** The lines of a text, each with its line end. */
export function linesOf(text: string): string[] {
  return text.match(/[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+$/g) ?? [];
}

export function withoutLineEnd(line: string): string {
  return line.slice(0, line.endsWith('\r\n') ? -2 : /[\r\n]/.test(line.at(-1) ?? '') ? -1 : undefined);
}

export function isBlank(line: string): boolean {
  return /^[ \t\r\n]*$/.test(line);
}

/** The line end that new text takes. */
export function newlineOf(text: string): string {
  return /\r\n|\r|\n/.exec(text)?.[0] ?? '\n';
}

function looksSpecial(line: string): boolean {
  const bare = line.replace(/^\\+/, '');
  return bare.startsWith(RESERVED) || markerRole(bare) !== null;
}

export function escapeLine(line: string): string {
  return looksSpecial(line) ? `\\${line}` : line;
}

export function unescapeLine(line: string): string {
  return line.startsWith('\\') && looksSpecial(line) ? line.slice(1) : line;
}

/** Make content safe to stand in a block. */
export function escape(text: string): string {
  return text.replace(/[^\r\n]+/g, escapeLine);
}

export function unescape(text: string): string {
  return text.replace(/[^\r\n]+/g, unescapeLine);
}
