/** A file's bytes, which the contents API carries in base64, to text and back. A byte order mark stays in it. */

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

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

export function decode(bytes: Uint8Array): { text: string; encoding: Encoding } {
  const mark = (bytes[0] << 8) | bytes[1];
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  const head = bytes.subarray(0, 4);
  if (bytes.length > 3 && head.filter(byte => byte === 0).length === 2) {
    throw new Error('Line 1 is not UTF-8, or UTF-16 with a byte order mark. Save the file as UTF-8 and open it again.');
  }
  try {
    return { text: new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes), encoding };
  } catch {
    const name = encoding === 'utf-8' ? 'UTF-8' : 'UTF-16';
    throw new Error(`Line ${firstBadLine(bytes, encoding)} is not ${name}. Save the file as UTF-8 and open it again.`);
  }
}

/** Lenient decoding and encoding again gives the same bytes up to the first bad one. */
function firstBadLine(bytes: Uint8Array, encoding: Encoding): number {
  const decoder = new TextDecoder(encoding, { ignoreBOM: true });
  const again = encode(decoder.decode(bytes), encoding);
  const bad = bytes.findIndex((byte, index) => byte !== again[index]);
  return decoder.decode(bytes.subarray(0, bad < 0 ? undefined : bad)).split('\n').length;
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
