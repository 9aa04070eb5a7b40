import { useRef } from 'react';
import { decode, encode } from './bmp.js';

export function SaveButton({ picture }) {
  function save() {
    const link = document.createElement('a');
    link.href = `data:image/bmp;base64,${btoa(String.fromCharCode(...encode(picture)))}`;
    link.download = 'picture.bmp';
    link.click();
  }

  return <button type="button" onClick={save}>Save</button>;
}

export function LoadButton({ onLoad }) {
  const input = useRef(null);

  async function load({ target }) {
    const [file] = target.files;
    if (!file) return;
    target.value = ''; // so that the same file can be chosen again
    try {
      onLoad(decode(new Uint8Array(await file.arrayBuffer())));
    } catch (error) {
      alert(error.message);
    }
  }

  return (
    <>
      <button type="button" onClick={() => input.current.click()}>Load</button>
      <input ref={input} type="file" accept=".bmp" hidden onChange={load} />
    </>
  );
}
