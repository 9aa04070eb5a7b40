import { useState } from 'react';
import ColorPicker from './ColorPicker.jsx';
import Editor from './Editor.jsx';

export default function App() {
  const [color, setColor] = useState('#000000');

  return (
    <main>
      <h1>Pixel art</h1>
      <ColorPicker color={color} onChange={setColor} />
      <Editor color={color} />
    </main>
  );
}
