import { useState } from 'react';

/** Asks for a title, for a new task or an existing one. A blank title is never submitted. */
export default function TitleForm({ name, label, submitLabel, initialTitle = '', onSubmit, children }) {
  const [title, setTitle] = useState(initialTitle);

  function handleSubmit(event) {
    event.preventDefault();
    if (!title.trim()) return;
    onSubmit(title.trim());
    setTitle('');
  }

  return (
    <form aria-label={name} onSubmit={handleSubmit}>
      <input
        type="text"
        aria-label={label}
        placeholder={label}
        autoFocus
        value={title}
        onChange={(event) => setTitle(event.target.value)}
      />
      <button type="submit">{submitLabel}</button>
      {children}
    </form>
  );
}
