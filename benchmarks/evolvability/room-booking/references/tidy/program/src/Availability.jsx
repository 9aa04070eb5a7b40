import { ROOMS } from './rooms.js';
import { occupant } from './rules.js';
import { formatTime, SLOTS } from './time.js';

function Cell({ booking }) {
  return booking ? <td className="booked">{booking.name}</td> : <td>Free</td>;
}

export default function Availability({ bookings }) {
  return (
    <table>
      <thead>
        <tr>
          <th>Time</th>
          {ROOMS.map((room) => <th key={room}>{room}</th>)}
        </tr>
      </thead>
      <tbody>
        {SLOTS.map((slot) => (
          <tr key={slot}>
            <th scope="row">{formatTime(slot)}</th>
            {ROOMS.map((room) => <Cell key={room} booking={occupant(bookings, room, slot)} />)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
