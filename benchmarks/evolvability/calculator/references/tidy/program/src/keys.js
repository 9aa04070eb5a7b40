import { clear, enter, equals, operator } from './calculator.js';

const entryKeys = (characters) => [...characters].map((label) => ({ label, action: enter(label) }));

/** The keypad, in reading order. */
export const KEYS = [
  ...entryKeys('789'),
  { label: '÷', action: operator((a, b) => a / b) },
  ...entryKeys('456'),
  { label: '×', action: operator((a, b) => a * b) },
  ...entryKeys('123'),
  { label: '-', action: operator((a, b) => a - b) },
  ...entryKeys('0.'),
  { label: '=', action: equals },
  { label: '+', action: operator((a, b) => a + b) },
  { label: 'C', action: clear },
];
