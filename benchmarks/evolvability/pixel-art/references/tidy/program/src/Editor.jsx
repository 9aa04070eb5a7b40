import { useState } from 'react';
import Canvas from './Canvas.jsx';
import { LoadButton, SaveButton } from './FileButtons.jsx';
import { BLANK } from './picture.js';

/** Owns a picture, and lets the user paint, save and load it. */
export default function Editor({ color }) {
  const [picture, setPicture] = useState(BLANK);

  return (
    <section>
      <Canvas picture={picture} onPixelClick={(index) => setPicture((current) => current.with(index, color))} />
      <div className="toolbar">
        <SaveButton picture={picture} />
        <LoadButton onLoad={setPicture} />
      </div>
    </section>
  );
}
