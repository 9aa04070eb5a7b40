import { useState } from 'react';
import Availability from './Availability.jsx';
import BookingForm from './BookingForm.jsx';
import BookingList from './BookingList.jsx';
import { today } from './time.js';
import useBookings from './useBookings.js';

export default function App() {
  const [date, setDate] = useState(today);
  const { bookings, book, cancel } = useBookings(date);

  return (
    <main>
      <h1>Room booking</h1>
      <label>
        Date <input type="date" value={date} onChange={(event) => setDate(event.target.value)} />
      </label>
      <BookingForm onBook={book} />
      <h2>Bookings</h2>
      <BookingList bookings={bookings} onCancel={cancel} />
      <h2>Availability</h2>
      <Availability bookings={bookings} />
    </main>
  );
}
