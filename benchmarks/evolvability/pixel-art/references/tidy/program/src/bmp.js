// Uncompressed 24-bit BMP: rows run from the bottom up and are padded to 4 bytes, and a pixel is blue, green, red.
import { BLANK, SIZE, fromChannels, toChannels } from './picture.js';

const HEADER_BYTES = 54;
const ROW_BYTES = Math.ceil((SIZE * 3) / 4) * 4;
const FILE_BYTES = HEADER_BYTES + SIZE * ROW_BYTES;

function header() {
  const view = new DataView(new ArrayBuffer(HEADER_BYTES));
  view.setUint16(0, 0x424d); // "BM"
  view.setUint32(2, FILE_BYTES, true);
  view.setUint32(10, HEADER_BYTES, true); // where the pixels start
  view.setUint32(14, 40, true); // the length of the rest of the header
  view.setInt32(18, SIZE, true); // width
  view.setInt32(22, SIZE, true); // height
  view.setUint16(26, 1, true); // planes
  view.setUint16(28, 24, true); // bits per pixel
  return new Uint8Array(view.buffer);
}

function offsetOf(index) {
  return HEADER_BYTES + (SIZE - 1 - Math.floor(index / SIZE)) * ROW_BYTES + (index % SIZE) * 3;
}

export function encode(picture) {
  const bytes = new Uint8Array(FILE_BYTES);
  bytes.set(header());
  picture.forEach((color, index) => bytes.set(toChannels(color).reverse(), offsetOf(index)));
  return bytes;
}

export function decode(bytes) {
  if (bytes.length !== FILE_BYTES || header().some((byte, offset) => byte !== bytes[offset])) {
    throw new Error('That is not a picture saved by this app.');
  }
  return BLANK.map((_, index) => {
    const [blue, green, red] = bytes.subarray(offsetOf(index));
    return fromChannels([red, green, blue]);
  });
}
