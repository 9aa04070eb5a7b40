import { useState } from 'react';

export default function App() {
  const [display, setDisplay] = useState('0');
  const [first, setFirst] = useState(0);
  const [op, setOp] = useState('');
  const [typing, setTyping] = useState(false);
  const [hasDot, setHasDot] = useState(false);
  const [hasSecond, setHasSecond] = useState(false);
  const [error, setError] = useState(false);

  function handleDigit(d) {
    if (error) return;
    if (typing && display !== '0') {
      setDisplay(display + d);
    } else {
      setDisplay(d);
    }
    setTyping(true);
    if (op !== '') setHasSecond(true);
  }

  function handleDot() {
    if (error || hasDot) return;
    if (typing) {
      setDisplay(display + '.');
    } else {
      setDisplay('0.');
    }
    setHasDot(true);
    setTyping(true);
    if (op !== '') setHasSecond(true);
  }

  function handlePlus() {
    if (error) return;
    let n = Number(display);
    if (op !== '' && hasSecond) {
      if (op === 'plus') n = first + Number(display);
      if (op === 'minus') n = first - Number(display);
      if (op === 'times') n = first * Number(display);
      if (op === 'divide') n = first / Number(display);
    }
    if (!Number.isFinite(n)) {
      setError(true);
      return;
    }
    setFirst(n);
    setDisplay(String(Number(n.toPrecision(15))));
    setOp('plus');
    setTyping(false);
    setHasDot(false);
    setHasSecond(false);
  }

  function handleMinus() {
    if (error) return;
    let n = Number(display);
    if (op !== '' && hasSecond) {
      if (op === 'plus') n = first + Number(display);
      if (op === 'minus') n = first - Number(display);
      if (op === 'times') n = first * Number(display);
      if (op === 'divide') n = first / Number(display);
    }
    if (!Number.isFinite(n)) {
      setError(true);
      return;
    }
    setFirst(n);
    setDisplay(String(Number(n.toPrecision(15))));
    setOp('minus');
    setTyping(false);
    setHasDot(false);
    setHasSecond(false);
  }

  function handleTimes() {
    if (error) return;
    let n = Number(display);
    if (op !== '' && hasSecond) {
      if (op === 'plus') n = first + Number(display);
      if (op === 'minus') n = first - Number(display);
      if (op === 'times') n = first * Number(display);
      if (op === 'divide') n = first / Number(display);
    }
    if (!Number.isFinite(n)) {
      setError(true);
      return;
    }
    setFirst(n);
    setDisplay(String(Number(n.toPrecision(15))));
    setOp('times');
    setTyping(false);
    setHasDot(false);
    setHasSecond(false);
  }

  function handleDivide() {
    if (error) return;
    let n = Number(display);
    if (op !== '' && hasSecond) {
      if (op === 'plus') n = first + Number(display);
      if (op === 'minus') n = first - Number(display);
      if (op === 'times') n = first * Number(display);
      if (op === 'divide') n = first / Number(display);
    }
    if (!Number.isFinite(n)) {
      setError(true);
      return;
    }
    setFirst(n);
    setDisplay(String(Number(n.toPrecision(15))));
    setOp('divide');
    setTyping(false);
    setHasDot(false);
    setHasSecond(false);
  }

  function handleEquals() {
    if (error) return;
    if (op !== '' && !hasSecond) return;
    let result = Number(display);
    if (op === 'plus') {
      result = first + Number(display);
    } else if (op === 'minus') {
      result = first - Number(display);
    } else if (op === 'times') {
      result = first * Number(display);
    } else if (op === 'divide') {
      result = first / Number(display);
    }
    if (!Number.isFinite(result)) {
      setError(true);
      return;
    }
    setDisplay(String(Number(result.toPrecision(15))));
    setOp('');
    setTyping(false);
    setHasDot(false);
    setHasSecond(false);
  }

  return (
    <main>
      <h1>Calculator</h1>
      <output aria-label="Display">{error ? 'Error' : display}</output>
      <div className="keypad">
        <button type="button" onClick={() => handleDigit('7')}>7</button>
        <button type="button" onClick={() => handleDigit('8')}>8</button>
        <button type="button" onClick={() => handleDigit('9')}>9</button>
        <button type="button" onClick={handleDivide}>÷</button>
        <button type="button" onClick={() => handleDigit('4')}>4</button>
        <button type="button" onClick={() => handleDigit('5')}>5</button>
        <button type="button" onClick={() => handleDigit('6')}>6</button>
        <button type="button" onClick={handleTimes}>×</button>
        <button type="button" onClick={() => handleDigit('1')}>1</button>
        <button type="button" onClick={() => handleDigit('2')}>2</button>
        <button type="button" onClick={() => handleDigit('3')}>3</button>
        <button type="button" onClick={handleMinus}>-</button>
        <button type="button" onClick={() => handleDigit('0')}>0</button>
        <button type="button" onClick={handleDot}>.</button>
        <button type="button" onClick={handleEquals}>=</button>
        <button type="button" onClick={handlePlus}>+</button>
        <button
          type="button"
          onClick={() => {
            setDisplay('0');
            setFirst(0);
            setOp('');
            setTyping(false);
            setHasDot(false);
            setHasSecond(false);
            setError(false);
          }}
        >
          C
        </button>
      </div>
    </main>
  );
}
