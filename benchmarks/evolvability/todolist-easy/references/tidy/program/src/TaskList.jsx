import { useState } from 'react';
import TaskItem from './TaskItem.jsx';

const openFirst = (a, b) => a.done - b.done;

export default function TaskList({ tasks, onUpdate, onRemove }) {
  const [editingId, setEditingId] = useState(null);

  if (tasks.length === 0) return <p>No tasks yet.</p>;

  return (
    <ul>
      {[...tasks].sort(openFirst).map((task) => (
        <TaskItem
          key={task.id}
          task={task}
          editing={task.id === editingId}
          onStartEditing={() => setEditingId(task.id)}
          onStopEditing={() => setEditingId(null)}
          onUpdate={(changes) => onUpdate(task.id, changes)}
          onRemove={() => onRemove(task.id)}
        />
      ))}
    </ul>
  );
}
