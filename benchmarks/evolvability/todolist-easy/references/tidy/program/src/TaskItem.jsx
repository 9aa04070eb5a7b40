import TitleForm from './TitleForm.jsx';

export default function TaskItem({ task, editing, onStartEditing, onStopEditing, onUpdate, onRemove }) {
  function save(title) {
    onUpdate({ title });
    onStopEditing();
  }

  return (
    <li className={task.done ? 'task done' : 'task'}>
      {editing ? (
        <TitleForm name="Edit task" label="Title" submitLabel="Save" initialTitle={task.title} onSubmit={save}>
          <button type="button" onClick={onStopEditing}>Cancel</button>
        </TitleForm>
      ) : (
        <>
          <input
            type="checkbox"
            aria-label="Done"
            checked={task.done}
            onChange={(event) => onUpdate({ done: event.target.checked })}
          />
          <span className="title">{task.title}</span>
          <button type="button" onClick={onStartEditing}>Edit</button>
          <button type="button" onClick={onRemove}>Delete</button>
        </>
      )}
    </li>
  );
}
