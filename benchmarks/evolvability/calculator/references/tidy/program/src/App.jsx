import { useState } from 'react';
import { INITIAL } from './calculator.js';
import { KEYS } from './keys.js';

export default function App() {
  const [state, setState] = useState(INITIAL);

  function press(key) {
    setState(key.action);
  }

  return (
    <main>
      <h1>Calculator</h1>
      <output aria-label="Display">{state.display}</output>
      <div className="keypad">
        {KEYS.map((key) => (
          <button key={key.label} type="button" onClick={() => press(key)}>{key.label}</button>
        ))}
      </div>
    </main>
  );
}
