import { useState } from 'react';
import Choice from './Choice.jsx';
import { BOOKABLE_ROOMS } from './rooms.js';
import { formatLength, formatTime, LENGTHS, SLOTS } from './time.js';

// What is cleared after each booking. The room and the time stay as they were.
const BLANK = { name: '' };

export default function BookingForm({ onBook }) {
  const [draft, setDraft] = useState({ ...BLANK, room: BOOKABLE_ROOMS[0], start: SLOTS[0], length: LENGTHS[0] });
  const [problem, setProblem] = useState(null);
  const update = (changes) => setDraft({ ...draft, ...changes });
  const bind = (key) => ({ value: draft[key], onChange: (value) => update({ [key]: value }) });

  function handleSubmit(event) {
    event.preventDefault();
    const refusal = onBook(draft);
    setProblem(refusal);
    if (!refusal) update(BLANK);
  }

  return (
    <form aria-label="New booking" onSubmit={handleSubmit}>
      <input
        type="text"
        aria-label="Name"
        placeholder="Name"
        value={draft.name}
        onChange={(event) => update({ name: event.target.value })}
      />
      <Choice label="Room" options={BOOKABLE_ROOMS} {...bind('room')} />
      <Choice label="Start" options={SLOTS} format={formatTime} {...bind('start')} />
      <Choice label="Length" options={LENGTHS} format={formatLength} {...bind('length')} />
      <button type="submit">Book</button>
      {problem && <p role="alert">{problem}</p>}
    </form>
  );
}
