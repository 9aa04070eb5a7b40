/** A menu whose options keep their type, so that a number comes back as a number. */
export default function Choice({ label, options, format = String, value, onChange }) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(options[event.target.selectedIndex])}>
      {options.map((option) => (
        <option key={option} value={option}>{format(option)}</option>
      ))}
    </select>
  );
}
