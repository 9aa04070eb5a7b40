// A picture is an array of '#rrggbb' colours, row by row from the top left. It is never changed in place.
export const SIZE = 16;
export const BLANK = Array(SIZE * SIZE).fill('#ffffff');

export function toChannels(color) {
  return color.match(/\w\w/g).map((digits) => parseInt(digits, 16));
}

export function fromChannels(channels) {
  return `#${channels.map((channel) => channel.toString(16).padStart(2, '0')).join('')}`;
}
