// Everything a key can do, as a function from one state to the next.

/** `source` says where the display came from: it is being `typed`, is a `result`, or is `stale` after an operator. */
export const INITIAL = { display: '0', source: 'result', pending: null };

const ERROR = 'Error';

function showResult(state, value) {
  const display = Number.isFinite(value) ? String(Number(value.toPrecision(15))) : ERROR;
  return { ...state, display, source: 'result' };
}

export const clear = () => INITIAL;

export const enter = (character) => (state) => {
  const typed = state.source === 'typed' ? state.display : '0';
  if (character === '.' && typed.includes('.')) return state;
  const display = typed === '0' && character !== '.' ? character : typed + character;
  return { ...state, display, source: 'typed' };
};

export function equals(state) {
  const { display, source, pending } = state;
  if (source === 'stale') return state;
  const value = pending ? pending.operation(pending.first, Number(display)) : Number(display);
  return showResult(INITIAL, value);
}

/** Finishes any earlier operation, and waits for the second number of this one. */
export const operator = (operation) => (state) => {
  const { display } = equals(state);
  return { display, source: 'stale', pending: { operation, first: Number(display) } };
};
