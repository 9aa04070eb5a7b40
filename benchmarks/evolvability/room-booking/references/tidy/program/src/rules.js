import { partsOf } from './rooms.js';
import { CLOSES, covers, endOf, formatTime, slotsOf } from './time.js';

/** Which of one day's bookings takes up a single room in a slot, if any. */
export function occupant(bookings, room, slot) {
  return bookings.find((booking) => covers(booking, slot) && partsOf(booking.room).includes(room));
}

/** Why a booking cannot join the others of its day, or null if it can. */
export function findProblem(booking, others) {
  if (!booking.date) return 'Choose a date.';
  if (!booking.name) return 'Enter a name.';
  if (endOf(booking) > CLOSES) return `The rooms close at ${formatTime(CLOSES)}.`;
  for (const slot of slotsOf(booking)) {
    const taken = partsOf(booking.room).find((room) => occupant(others, room, slot));
    if (taken) return `${taken} is already booked at that time.`;
  }
  return null;
}
