import { useEffect, useRef } from 'react';
import { SIZE } from './picture.js';

const ZOOM = 20;
const GAP = 1;

export default function Canvas({ picture, onPixelClick }) {
  const canvas = useRef(null);

  useEffect(() => {
    const context = canvas.current.getContext('2d');
    picture.forEach((color, index) => {
      context.fillStyle = color;
      context.fillRect((index % SIZE) * ZOOM, Math.floor(index / SIZE) * ZOOM, ZOOM - GAP, ZOOM - GAP);
    });
  }, [picture]);

  function handleClick({ nativeEvent: { offsetX, offsetY } }) {
    const cell = (offset) => Math.min(Math.max(Math.floor(offset / ZOOM), 0), SIZE - 1);
    onPixelClick(cell(offsetY) * SIZE + cell(offsetX));
  }

  return (
    <canvas ref={canvas} role="img" aria-label="Picture" width={SIZE * ZOOM} height={SIZE * ZOOM} onClick={handleClick} />
  );
}
