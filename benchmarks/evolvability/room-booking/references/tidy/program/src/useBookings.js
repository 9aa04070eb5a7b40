import { useRef, useState } from 'react';
import { findProblem } from './rules.js';

/** Owns all bookings, and gives those of one date in order of time. Every change to them goes through here. */
export default function useBookings(date) {
  const [all, setAll] = useState([]);
  const nextId = useRef(1);
  const bookings = all.filter((booking) => booking.date === date).sort((a, b) => a.start - b.start);

  /** Returns why the booking was refused, or null once it is made. */
  function book(draft) {
    const booking = { ...draft, id: nextId.current++, date, name: draft.name.trim() };
    const problem = findProblem(booking, bookings);
    if (!problem) setAll((current) => [...current, booking]);
    return problem;
  }

  function cancel(id) {
    setAll((current) => current.filter((booking) => booking.id !== id));
  }

  return { bookings, book, cancel };
}
