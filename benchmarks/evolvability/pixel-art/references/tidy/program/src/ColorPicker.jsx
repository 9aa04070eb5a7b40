import { toChannels } from './picture.js';

export default function ColorPicker({ color, onChange }) {
  return (
    <div className="toolbar">
      <input type="color" aria-label="Colour" value={color} onChange={(event) => onChange(event.target.value)} />
      <span>RGB {toChannels(color).join(', ')}</span>
    </div>
  );
}
