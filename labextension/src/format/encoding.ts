/** A file's bytes, which the contents API carries in base64, to text and back. A byte order mark stays in it. */

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

const UNREADABLE = 'The file is not UTF-8, UTF-16 with a byte order mark, or Windows-1252. Save it as UTF-8.';

export function fromBase64(base64: string): Uint8Array {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) {
    bytes[index] = binary.charCodeAt(index);
  }
  return bytes;
}

export function toBase64(bytes: Uint8Array): string {
  const chunks: string[] = [];
  for (let start = 0; start < bytes.length; start += 0x4000) {
    chunks.push(String.fromCharCode.apply(null, bytes.subarray(start, start + 0x4000) as unknown as number[]));
  }
  return btoa(chunks.join(''));
}

/** Windows-1252 cannot hold most replies, so a file that is read as that is written as UTF-8. */
export function decode(bytes: Uint8Array): { text: string; encoding: Encoding } {
  const mark = (bytes[0] << 8) | bytes[1];
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    text = new TextDecoder('windows-1252').decode(bytes);
    if (/^ï»¿|^ÿþ|^þÿ|[\x80-\x9f]/.test(text)) {
      throw new Error(UNREADABLE);
    }
  }
  if (text.slice(0, 8).includes('\0')) {
    throw new Error(UNREADABLE);
  }
  return { text, encoding };
}

export function encode(text: string, encoding: Encoding): Uint8Array {
  if (encoding === 'utf-8') {
    return new TextEncoder().encode(text);
  }
  // Half a surrogate pair would make the file unreadable.
  const whole = text.replace(/\p{Surrogate}/gu, '\ufffd');
  const view = new DataView(new ArrayBuffer(whole.length * 2));
  for (let index = 0; index < whole.length; index++) {
    view.setUint16(index * 2, whole.charCodeAt(index), encoding === 'utf-16le');
  }
  return new Uint8Array(view.buffer);
}
