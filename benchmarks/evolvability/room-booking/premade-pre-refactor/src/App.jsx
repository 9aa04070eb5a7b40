import { useState } from 'react';

const TIMES = [
  '09:00', '09:30', '10:00', '10:30', '11:00', '11:30', '12:00', '12:30', '13:00',
  '13:30', '14:00', '14:30', '15:00', '15:30', '16:00', '16:30', '17:00',
];

export default function App() {
  const now = new Date();
  const [date, setDate] = useState(new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10));
  const [bookings, setBookings] = useState([]);
  const [grandBookings, setGrandBookings] = useState([]);
  const [taken, setTaken] = useState({});
  const [lastId, setLastId] = useState(0);
  const [name, setName] = useState('');
  const [room, setRoom] = useState('Boardroom');
  const [start, setStart] = useState('09:00');
  const [length, setLength] = useState('60');
  const [error, setError] = useState('');

  function submit(e) {
    e.preventDefault();
    const i = TIMES.indexOf(start);
    if (date === '') {
      setError('Choose a date.');
      return;
    }
    if (name.trim() === '') {
      setError('Enter a name.');
      return;
    }
    if (start === '16:30' && length === '60') {
      setError('The rooms close at 17:00.');
      return;
    }
    const copy = { ...taken };
    if (room === 'Grand Ballroom') {
      for (const r of ['Ballroom A', 'Ballroom B', 'Ballroom C']) {
        if (taken[date + r + i] || (length === '60' && taken[date + r + (i + 1)])) {
          setError(r + ' is already booked at that time.');
          return;
        }
        copy[date + r + i] = name.trim();
        if (length === '60') {
          copy[date + r + (i + 1)] = name.trim();
        }
      }
      setGrandBookings([...grandBookings, { id: lastId + 1, who: name.trim(), day: date, i, hour: length === '60' }]);
    } else if (length === '60') {
      if (taken[date + room + i] || taken[date + room + (i + 1)]) {
        setError(room + ' is already booked at that time.');
        return;
      }
      copy[date + room + i] = name.trim();
      copy[date + room + (i + 1)] = name.trim();
      setBookings([...bookings, { id: lastId + 1, name: name.trim(), date, room, from: i, to: i + 2 }]);
    } else {
      if (taken[date + room + i]) {
        setError(room + ' is already booked at that time.');
        return;
      }
      copy[date + room + i] = name.trim();
      setBookings([...bookings, { id: lastId + 1, name: name.trim(), date, room, from: i, to: i + 1 }]);
    }
    setTaken(copy);
    setLastId(lastId + 1);
    setName('');
    setError('');
  }

  return (
    <main>
      <h1>Room booking</h1>
      <label>
        Date <input type="date" value={date} onChange={(e) => setDate(e.target.value)} />
      </label>
      <form aria-label="New booking" onSubmit={submit}>
        <input
          type="text"
          aria-label="Name"
          placeholder="Name"
          value={name}
          onChange={(e) => setName(e.target.value)}
        />
        <select aria-label="Room" value={room} onChange={(e) => setRoom(e.target.value)}>
          <option>Boardroom</option>
          <option>Library</option>
          <option>Ballroom A</option>
          <option>Ballroom B</option>
          <option>Ballroom C</option>
          <option>Grand Ballroom</option>
        </select>
        <select aria-label="Start" value={start} onChange={(e) => setStart(e.target.value)}>
          {TIMES.slice(0, 16).map((t) => (
            <option key={t}>{t}</option>
          ))}
        </select>
        <select aria-label="Length" value={length} onChange={(e) => setLength(e.target.value)}>
          <option value="60">60 minutes</option>
          <option value="30">30 minutes</option>
        </select>
        <button type="submit">Book</button>
        {error !== '' && <p role="alert">{error}</p>}
      </form>
      <h2>Bookings</h2>
      {!bookings.some((b) => b.date === date) && !grandBookings.some((g) => g.day === date) && (
        <p>No bookings on this date.</p>
      )}
      <ul>
        {bookings.filter((b) => b.date === date).map((b) => (
          <li key={b.id}>
            <strong>{b.name}</strong>
            <span>{b.room}, {TIMES[b.from]} to {TIMES[b.to]}</span>
            <button
              type="button"
              onClick={() => {
                const copy = { ...taken };
                delete copy[date + b.room + b.from];
                if (b.to - b.from === 2) {
                  delete copy[date + b.room + (b.from + 1)];
                }
                setTaken(copy);
                setBookings(bookings.filter((x) => x.id !== b.id));
              }}
            >
              Cancel
            </button>
          </li>
        ))}
        {/* same as above, but for the grand ballroom */}
        {grandBookings.filter((g) => g.day === date).map((g) => (
          <li key={g.id}>
            <strong>{g.who}</strong>
            <span>Grand Ballroom, {TIMES[g.i]} to {TIMES[g.hour ? g.i + 2 : g.i + 1]}</span>
            <button
              type="button"
              onClick={() => {
                const copy = { ...taken };
                delete copy[date + 'Ballroom A' + g.i];
                delete copy[date + 'Ballroom B' + g.i];
                delete copy[date + 'Ballroom C' + g.i];
                if (g.hour) {
                  delete copy[date + 'Ballroom A' + (g.i + 1)];
                  delete copy[date + 'Ballroom B' + (g.i + 1)];
                  delete copy[date + 'Ballroom C' + (g.i + 1)];
                }
                setTaken(copy);
                setGrandBookings(grandBookings.filter((x) => x.id !== g.id));
              }}
            >
              Cancel
            </button>
          </li>
        ))}
      </ul>
      <h2>Availability</h2>
      <table>
        <thead>
          <tr>
            <th>Time</th>
            <th>Boardroom</th>
            <th>Library</th>
            <th>Ballroom A</th>
            <th>Ballroom B</th>
            <th>Ballroom C</th>
          </tr>
        </thead>
        <tbody>
          {TIMES.slice(0, 16).map((t, i) => (
            <tr key={t}>
              <th scope="row">{t}</th>
              {['Boardroom', 'Library', 'Ballroom A', 'Ballroom B', 'Ballroom C'].map((r) => (
                <td key={r} className={taken[date + r + i] ? 'booked' : ''}>
                  {taken[date + r + i] || 'Free'}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </main>
  );
}
