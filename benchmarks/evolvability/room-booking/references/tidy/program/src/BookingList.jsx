import { endOf, formatTime } from './time.js';

export default function BookingList({ bookings, onCancel }) {
  if (bookings.length === 0) return <p>No bookings on this date.</p>;

  return (
    <ul>
      {bookings.map((booking) => (
        <li key={booking.id}>
          <strong>{booking.name}</strong>
          <span>{booking.room}, {formatTime(booking.start)} to {formatTime(endOf(booking))}</span>
          <button type="button" onClick={() => onCancel(booking.id)}>Cancel</button>
        </li>
      ))}
    </ul>
  );
}
