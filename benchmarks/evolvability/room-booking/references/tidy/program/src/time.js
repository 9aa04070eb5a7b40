// Times are minutes since midnight, lengths are minutes, and dates are YYYY-MM-DD.
const SLOT = 30;
const OPENS = 9 * 60;
export const CLOSES = 17 * 60;

export const SLOTS = Array.from({ length: (CLOSES - OPENS) / SLOT }, (_, index) => OPENS + index * SLOT);
export const LENGTHS = [60, 30];

const pad = (number) => String(number).padStart(2, '0');

export const formatTime = (time) => `${pad(Math.floor(time / 60))}:${pad(time % 60)}`;
export const formatLength = (length) => `${length} minutes`;

export function today() {
  const now = new Date();
  return `${now.getFullYear()}-${pad(now.getMonth() + 1)}-${pad(now.getDate())}`;
}

export const endOf = (booking) => booking.start + booking.length;
export const covers = (booking, slot) => booking.start <= slot && slot < endOf(booking);
export const slotsOf = (booking) => SLOTS.filter((slot) => covers(booking, slot));
